file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

# The one file of tenon_common is compiled here too, so that a GPU plugin does not need Highway.
add_library(tenon_gpu STATIC ${sources} ../resize_geometry.cpp)
tenon_embed_files(tenon_gpu tenon::gpu .cl)
target_include_directories(tenon_gpu PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/../..)
# This code only plans and enqueues.
target_compile_options(tenon_gpu PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tenon_gpu PUBLIC Tenon::sdk)
tenon_compile_by_folder(tenon_gpu)
