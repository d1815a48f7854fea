# The Python extension. pip builds it through pyproject.toml at the root.
cmake_minimum_required(VERSION 3.20)
project(tenon_python LANGUAGES C)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
add_subdirectory(../c tenon EXCLUDE_FROM_ALL)

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
python_add_library(_core MODULE USE_SABI 3.11 WITH_SOABI ${sources})
get_directory_property(warnings DIRECTORY ../c DEFINITION tenon_warnings)
target_compile_options(_core PRIVATE ${warnings})
set_target_properties(_core PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_link_libraries(_core PRIVATE tenon::tenon)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Another copy of the library in the process must not take over this one's calls.
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
endif()

install(TARGETS _core DESTINATION tenon COMPONENT python)
