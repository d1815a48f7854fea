cmake_minimum_required(VERSION 3.20)
project(tenon VERSION 0.1.0 LANGUAGES C)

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

find_package(Threads REQUIRED)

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

tenon_compile(tenon_core "${tenon_folders}" "")
foreach(isa IN LISTS isas)
  tenon_compile(tenon_${isa} "${tenon_isa_folder}" "-DTN_ISA_NAME=${isa};${tenon_flags_${isa}}")
endforeach()

add_library(tenon STATIC ${objects})
target_include_directories(tenon PUBLIC include)
target_link_libraries(tenon PUBLIC Threads::Threads m)

if(TENON_TESTS)
  enable_testing()
  add_subdirectory(../tests/c tests)
endif()
