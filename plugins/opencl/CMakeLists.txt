file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE device_sources CONFIGURE_DEPENDS *.cl)

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${device_sources} embed.cmake)
# The linter reads the generated file too.
execute_process(COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

# The one shared file is compiled here, so that this plugin does not need Highway.
tenon_add_plugin(opencl OUTPUT_DIRECTORY ${TENON_PLUGIN_DIRECTORY}
  SOURCES ${sources} ${embedded} ../common/resize_geometry.cpp)
target_include_directories(tenon_opencl PRIVATE ..)
target_compile_definitions(tenon_opencl PRIVATE
  TENON_VERSION="${PROJECT_VERSION}" CL_TARGET_OPENCL_VERSION=120)
# This code only plans and enqueues.
target_compile_options(tenon_opencl PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tenon_opencl PRIVATE OpenCL::OpenCL)
tenon_compile_by_folder(tenon_opencl)
