set(TENON_PLUGIN_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon)

add_subdirectory(common)
add_subdirectory(common/gpu EXCLUDE_FROM_ALL)
add_subdirectory(cpu)
add_subdirectory(bolt)
if(TENON_SANITIZE)
  return()
endif()

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_subdirectory(opencl)
else()
  message(STATUS "OpenCL was not found, so the opencl plugin is not built")
endif()

find_path(TENON_CUDA_INCLUDE nvrtc.h PATH_SUFFIXES include
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda
  DOC "The folder of the CUDA toolkit's headers")
if(EXISTS ${TENON_CUDA_INCLUDE}/cuda.h)
  file(STRINGS ${TENON_CUDA_INCLUDE}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()
find_path(TENON_CUDNN_INCLUDE cudnn_graph.h HINTS ${TENON_CUDA_INCLUDE} ENV CUDNN_PATH
  PATH_SUFFIXES include DOC "The folder of cuDNN's headers")
if(cuda_version GREATER_EQUAL 13000 AND TENON_CUDNN_INCLUDE)
  add_subdirectory(cuda)
else()
  message(STATUS "CUDA 13 or newer and cuDNN 9 were not both found, so the cuda plugin is not built")
endif()
