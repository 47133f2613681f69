file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tenon_add_plugin(cpu OUTPUT_DIRECTORY ${TENON_PLUGIN_DIRECTORY} SOURCES ${sources})
target_compile_definitions(tenon_cpu PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_cpu PRIVATE tenon_common)
