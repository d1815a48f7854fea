# Compiles the CUDA back end. It needs NVIDIA's headers alone: the libraries are opened at run time.
set(cuda_hints)
foreach(variable IN LISTS tenon_cuda_variables)
  list(APPEND cuda_hints $ENV{${variable}})
endforeach()

set(cuda_includes)
foreach(header IN LISTS tenon_cuda_headers)
  get_filename_component(name ${header} NAME_WE)
  string(TOUPPER TENON_${name}_INCLUDE folder)
  find_path(${folder} ${header} PATHS ${cuda_hints} ${tenon_cuda_roots}
            PATH_SUFFIXES ${tenon_cuda_suffixes} NO_DEFAULT_PATH)
  if(NOT ${folder})
    message(FATAL_ERROR "TENON_CUDA needs ${header}: set one of the environment variables "
                        "${tenon_cuda_variables} to the folder that has include/${header}")
  endif()
  list(APPEND cuda_includes ${${folder}})
endforeach()

list(APPEND tenon_flags ${tenon_cuda_flags})
list(APPEND system_libraries ${CMAKE_DL_LIBS})
tenon_compile(tenon_cuda "${tenon_cuda_folders}" "")
target_include_directories(tenon_cuda SYSTEM PRIVATE ${cuda_includes})

# The compiler does not report the files that its assembler embeds.
file(GLOB embedded CONFIGURE_DEPENDS src/cuda/kernels/* src/kernels/activation.h)
set_source_files_properties(src/cuda/compiler.c PROPERTIES OBJECT_DEPENDS "${embedded}")
