file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

tenon_add_plugin(cuda OUTPUT_DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources})
tenon_embed_files(tenon_cuda tenon::cuda .cu)
# Only the toolkit's headers are used: its libraries are opened at run time.
target_include_directories(tenon_cuda SYSTEM PRIVATE ${TENON_CUDA_INCLUDE} ${TENON_CUDNN_INCLUDE})
target_compile_definitions(tenon_cuda PRIVATE TENON_VERSION="${PROJECT_VERSION}")
# This code only plans and enqueues.
target_compile_options(tenon_cuda PRIVATE $<$<CONFIG:Release>:-O1>)
find_package(Threads REQUIRED)
target_link_libraries(tenon_cuda PRIVATE tenon_gpu Threads::Threads ${CMAKE_DL_LIBS})
tenon_compile_by_folder(tenon_cuda)
