cmake_minimum_required(VERSION 3.20)

file(STRINGS include/tenon/library.h definition REGEX "^#define TN_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${definition}")
project(tenon VERSION ${version} LANGUAGES C
        DESCRIPTION "A neural-network inference runtime that runs ONNX models")

include(GNUInstallDirs)

option(TENON_CUDA "Build the CUDA back end" OFF)
option(TENON_TESTS "Build the C test suites" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Each "key = words" line of build.txt becomes the list tenon_<key>.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS build.txt)
file(STRINGS build.txt settings REGEX "^[a-z0-9_]+ = ")
foreach(setting IN LISTS settings)
  string(REGEX MATCH "^([a-z0-9_]+) = (.*)$" matched "${setting}")
  separate_arguments(tenon_${CMAKE_MATCH_1} UNIX_COMMAND "${CMAKE_MATCH_2}")
endforeach()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(isas ${tenon_isas_x86_64})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  set(isas ${tenon_isas_aarch64})
else()
  set(isas ${tenon_isas_other})
endif()

set(TENON_WIDEST_ISA "$ENV{TENON_WIDEST_ISA}" CACHE STRING "The last instruction set to compile")
if(TENON_WIDEST_ISA)
  if(NOT TENON_WIDEST_ISA IN_LIST isas)
    message(FATAL_ERROR "TENON_WIDEST_ISA is '${TENON_WIDEST_ISA}'; expected one of ${isas}")
  endif()
  while(NOT isas MATCHES "${TENON_WIDEST_ISA}$")
    list(POP_BACK isas isa)
    string(TOUPPER -DTN_WITHOUT_${isa} flag)
    list(APPEND tenon_flags ${flag})
  endwhile()
endif()

if(MSVC)
  message(FATAL_ERROR "Tenon needs GCC or Clang; on Windows, use MinGW-w64")
elseif(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  list(APPEND tenon_flags ${tenon_mingw_gcc_flags})
endif()

find_package(Threads REQUIRED)
set(system_libraries m)

# Compiles the given folders of src/, and appends the result to `objects`.
function(tenon_compile target folders flags)
  list(TRANSFORM folders REPLACE "(.+)" "src/\\1/*.c")
  file(GLOB sources CONFIGURE_DEPENDS ${folders})
  if(sources)
    add_library(${target} OBJECT ${sources})
    target_include_directories(${target} PRIVATE include src)
    target_compile_options(${target} PRIVATE ${tenon_flags} ${tenon_warnings} ${flags})
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    set(objects ${objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
  endif()
endfunction()

if(TENON_CUDA)
  include(cmake/cuda.cmake)
endif()
tenon_compile(tenon_core "${tenon_folders}" "")
foreach(isa IN LISTS isas)
  tenon_compile(tenon_${isa} "${tenon_isa_folder}" "-DTN_ISA_NAME=${isa};${tenon_flags_${isa}}")
endforeach()

add_library(tenon STATIC ${objects})
add_library(tenon_shared SHARED ${objects})
foreach(library tenon tenon_shared)
  add_library(tenon::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads ${system_libraries})
endforeach()
set_target_properties(tenon_shared PROPERTIES
  OUTPUT_NAME tenon
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The pool's threads last as long as the process, so dlclose must not unmap their code.
  target_link_options(tenon_shared PRIVATE LINKER:-z,nodelete)
endif()

include(cmake/install.cmake)

if(TENON_TESTS)
  enable_testing()
  add_subdirectory(../tests/c tests)
  add_subdirectory(../tests/fuzz tests/fuzz)
  if(TENON_CUDA)
    add_subdirectory(../tests/cuda tests/cuda)
  endif()
endif()
