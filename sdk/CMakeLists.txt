add_library(tenon_sdk INTERFACE)
add_library(Tenon::sdk ALIAS tenon_sdk)
target_include_directories(tenon_sdk INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)

include(cmake/TenonAddPlugin.cmake)

if(TENON_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
