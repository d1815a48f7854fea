# Builds the examples against an installed Tenon, as any other project would:
#
#     cmake -S c/examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(tenon_examples LANGUAGES C)

find_package(tenon 0.1 REQUIRED)

add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE tenon::tenon)

add_executable(build_graph build_graph.c)
target_link_libraries(build_graph PRIVATE tenon::tenon_shared)

# The plug-in takes the headers, and links nothing.
add_library(plugin MODULE plugin.c)
target_include_directories(plugin PRIVATE
  $<TARGET_PROPERTY:tenon::tenon,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(plugin PROPERTIES PREFIX "")

add_executable(plugin_host plugin_host.c)
target_link_libraries(plugin_host PRIVATE tenon::tenon ${CMAKE_DL_LIBS})
