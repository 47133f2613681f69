find_package(doctest REQUIRED)

# Optimising the tests would take longer than running them.
add_compile_options($<$<CONFIG:Release>:-O0>)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(tenon_core_tests ${core_sources})
target_link_libraries(tenon_core_tests PRIVATE tenon_core tenon_fmt doctest::doctest)
add_test(NAME core COMMAND tenon_core_tests)
tenon_add_plugin(probe OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/probe
  SOURCES support/probe_plugin.cpp)

add_executable(tenon_api_tests core/main.cpp host/api/cpp_api_test.cpp
  host/api/borrowed_outputs_test.cpp host/api/callers_tensors_test.cpp)
target_link_libraries(tenon_api_tests PRIVATE Tenon::tenon doctest::doctest)
target_compile_definitions(tenon_api_tests PRIVATE
  PROBE_PLUGINS="${PROJECT_BINARY_DIR}/test-plugins/probe"
  DIGITS_MODEL="${PROJECT_SOURCE_DIR}/scripts/digits/digits.onnx")
add_test(NAME api COMMAND tenon_api_tests)

add_executable(tenon_test_server EXCLUDE_FROM_ALL emulation/server.cpp)
target_link_libraries(tenon_test_server PRIVATE Tenon::tenon)

# pytest writes its cases and runs it.
file(GLOB guest_sources CONFIGURE_DEPENDS host/guest/*_test.cpp)
add_executable(tenon_guest_tests core/main.cpp ${guest_sources})
target_link_libraries(tenon_guest_tests PRIVATE Tenon::tenon doctest::doctest)
tenon_compile_by_folder(tenon_guest_tests)

# These replace malloc, as a sanitiser does too.
if(NOT TENON_SANITIZE AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_library(tenon_watched_memory OBJECT support/watched_memory.cpp)
  add_executable(tenon_count_allocations host/api/count_allocations.cpp)
  add_executable(tenon_fail_allocations host/guest/fail_allocations.cpp)
  foreach(program tenon_count_allocations tenon_fail_allocations)
    target_link_libraries(${program} PRIVATE Tenon::tenon tenon_watched_memory ${CMAKE_DL_LIBS})
    set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
  endforeach()
endif()

tenon_add_plugin(faulty OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/faulty
  SOURCES host/cli/faulty_plugin.cpp)
tenon_add_plugin(brittle OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/brittle
  SOURCES support/failing_plugin.cpp)
tenon_add_plugin(lazy OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/probe
  SOURCES support/lazy_device_plugin.cpp)
tenon_add_plugin(vendor OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/vendor
  SOURCES support/vendor_plugin.cpp)

if(TARGET tenon_cuda)
  add_library(tenon_stub_cuda MODULE support/stub_cuda_driver.cpp)
  target_include_directories(tenon_stub_cuda SYSTEM PRIVATE ${TENON_CUDA_INCLUDE})
  set_target_properties(tenon_stub_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/stub-driver)
endif()
tenon_add_plugin(flawed OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/flawed
  SOURCES host/cli/check/flawed_plugin.cpp)
tenon_add_plugin(affine OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/tflite
  SOURCES support/tflite_plugin.cpp)

add_subdirectory(fuzz)
