# The C side of overhead.py.
cmake_minimum_required(VERSION 3.20)
project(tenon_bench LANGUAGES C)

set(CMAKE_BUILD_TYPE Release)
add_subdirectory(../c tenon EXCLUDE_FROM_ALL)
add_executable(overhead overhead.c)
target_link_libraries(overhead PRIVATE tenon::tenon)
