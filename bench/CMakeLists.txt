# The C programs that the benchmark runs.
cmake_minimum_required(VERSION 3.20)
project(tenon_bench LANGUAGES C)

set(CMAKE_BUILD_TYPE Release)
add_subdirectory(../c tenon EXCLUDE_FROM_ALL)
add_executable(overhead overhead.c)
target_link_libraries(overhead PRIVATE tenon::tenon)
add_executable(bandwidth bandwidth.c)
target_include_directories(bandwidth PRIVATE ../c/src)
target_link_libraries(bandwidth PRIVATE tenon::tenon)

# One program per instruction set.
get_directory_property(isas DIRECTORY ../c DEFINITION isas)
foreach(isa IN LISTS isas)
  get_directory_property(flags DIRECTORY ../c DEFINITION tenon_flags_${isa})
  add_executable(peak_${isa} peak.c)
  target_include_directories(peak_${isa} PRIVATE ../c/src)
  target_compile_options(peak_${isa} PRIVATE ${flags})
  target_link_libraries(peak_${isa} PRIVATE tenon::tenon)
endforeach()
