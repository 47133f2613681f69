file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tenon_add_plugin(bolt OUTPUT_DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources})
target_compile_definitions(tenon_bolt PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_bolt PRIVATE tenon_common)
