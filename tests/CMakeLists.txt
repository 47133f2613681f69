find_package(doctest REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(tenon_core_tests ${core_sources})
target_link_libraries(tenon_core_tests PRIVATE tenon_core doctest::doctest)
add_test(NAME core COMMAND tenon_core_tests)
tenon_add_plugin(probe OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/probe
  SOURCES support/probe_plugin.cpp)
