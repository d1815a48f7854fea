# Programs that try the library on files. All but the fuzzers build with any compiler.
function(fuzz_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
endfunction()

fuzz_program(fail_allocations fail_allocations.c exercise.c)
fuzz_program(fuzz_seeded seeded.c run.c mutate.c exercise.c)

if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
  fuzz_program(fuzz_reader reader.c mutate.c)
  fuzz_program(fuzz_run run.c mutate.c exercise.c)
  target_link_options(fuzz_reader PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_run PRIVATE -fsanitize=fuzzer)
  # With every check, Clang takes minutes over these unrolled loops.
  file(GLOB unrolled ${PROJECT_SOURCE_DIR}/src/kernels/isa/*tile.c
                     ${PROJECT_SOURCE_DIR}/src/kernels/isa/*winograd.c)
  set_source_files_properties(${unrolled} DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=undefined,fuzzer-no-link;-Wno-pass-failed")
endif()
