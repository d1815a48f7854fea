# Each function test_NAME of each program here is a test of its own: once for a real GPU (the label
# `gpu`), and once for each simulated one (`simulated`), where kernels compile but do not run.
# A NAME that starts with real_ or simulated_ is for that kind alone.
add_library(cuda_simulator SHARED simulator/driver.c simulator/defaults.c)
set_target_properties(cuda_simulator PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY simulator)
target_include_directories(cuda_simulator PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(cuda_simulator SYSTEM PRIVATE ${cuda_includes})
target_compile_options(cuda_simulator PRIVATE ${tenon_warnings})

add_library(cuda_support STATIC support/gpu.c)
target_include_directories(cuda_support PUBLIC .)
target_include_directories(cuda_support SYSTEM PUBLIC ${cuda_includes})
target_link_libraries(cuda_support PUBLIC test_support ${CMAKE_DL_LIBS})
target_compile_definitions(cuda_support PUBLIC SIMULATOR="$<TARGET_FILE:cuda_simulator>")
add_dependencies(cuda_support cuda_simulator)

add_executable(list_operators tools/list_operators.c)
target_link_libraries(list_operators PRIVATE test_support)

add_custom_target(cuda_tests DEPENDS list_operators)

# Their kernels use nothing of a newer GPU, so the oldest is enough to compile them for.
set(plain_suites sampling)

file(GLOB suites CONFIGURE_DEPENDS *.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suites})
foreach(suite IN LISTS suites)
  get_filename_component(name ${suite} NAME_WE)
  add_executable(test_cuda_${name} ${suite})
  target_link_libraries(test_cuda_${name} PRIVATE cuda_support)
  add_dependencies(cuda_tests test_cuda_${name})
  file(STRINGS ${suite} cases REGEX "^static void test_")
  list(TRANSFORM cases REPLACE "^static void test_([a-z0-9_]+).*" "\\1")
  foreach(case IN LISTS cases)
    set(targets gpu 80 90)
    if(case MATCHES "^real_")
      set(targets gpu)
    elseif(case MATCHES "^simulated_")
      set(targets 90)
    elseif(name IN_LIST plain_suites)
      set(targets gpu 80)
    endif()
    foreach(target IN LISTS targets)
      set(test cuda.${name}.${case}.${target})
      add_test(NAME ${test} COMMAND test_cuda_${name} ${target} ${case})
      set_tests_properties(${test} PROPERTIES LABELS $<IF:$<STREQUAL:${target},gpu>,gpu,simulated>)
    endforeach()
  endforeach()
endforeach()

file(REAL_PATH ${TENON_CUDA_INCLUDE} toolkit_headers)
target_compile_definitions(test_cuda_loading PRIVATE
                           DRIVER_STUB="${toolkit_headers}/../lib/stubs/libcuda.so")
