file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

tenon_add_plugin(opencl OUTPUT_DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources})
tenon_embed_files(tenon_opencl tenon::opencl .cl)
target_compile_definitions(tenon_opencl PRIVATE
  TENON_VERSION="${PROJECT_VERSION}" CL_TARGET_OPENCL_VERSION=120)
# This code only enqueues.
target_compile_options(tenon_opencl PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tenon_opencl PRIVATE tenon_gpu OpenCL::OpenCL)
tenon_compile_by_folder(tenon_opencl)
