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
