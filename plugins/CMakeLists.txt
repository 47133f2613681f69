set(TENON_PLUGIN_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon)

add_subdirectory(common)
add_subdirectory(common/gpu EXCLUDE_FROM_ALL)
add_subdirectory(cpu)
add_subdirectory(bolt)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_subdirectory(opencl)
else()
  message(STATUS "OpenCL was not found, so the opencl plugin is not built")
endif()

find_path(TENON_CUDA_INCLUDE nvrtc.h PATH_SUFFIXES include
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda
  DOC "The folder of the CUDA toolkit's headers")
if(TENON_CUDA_INCLUDE)
  add_subdirectory(cuda)
else()
  message(STATUS "The CUDA toolkit was not found, so the cuda plugin is not built")
endif()
