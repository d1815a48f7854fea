# Never built. Configuring it lists how each C file of the repository is compiled, for clang-tidy.
cmake_minimum_required(VERSION 3.20)
project(tenon_tidy LANGUAGES C)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(TENON_CUDA ON CACHE BOOL "")
set(TENON_TESTS ON CACHE BOOL "")
get_filename_component(root ../.. ABSOLUTE)
add_subdirectory(${root}/c c)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
file(GLOB_RECURSE clients ${root}/bench/*.c ${root}/c/examples/*.c ${root}/python/*.c)
add_library(clients OBJECT ${clients})
target_link_libraries(clients PRIVATE tenon::tenon Python::Module)
set_source_files_properties(${root}/bench/bandwidth.c ${root}/bench/peak.c PROPERTIES
  INCLUDE_DIRECTORIES ${root}/c/src)

# Only Clang's fuzzing build links these.
add_library(fuzzers OBJECT ${root}/tests/fuzz/reader.c)
target_link_libraries(fuzzers PRIVATE test_support)
