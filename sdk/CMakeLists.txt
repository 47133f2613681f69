# The SDK: headers, tenon_add_plugin() and examples. It also configures alone, with no dependency.
cmake_minimum_required(VERSION 3.25)
if(NOT PROJECT_NAME STREQUAL "Tenon")
  file(READ ${CMAKE_CURRENT_SOURCE_DIR}/../CMakeLists.txt whole_project)
  string(REGEX MATCH "project\\(Tenon VERSION ([0-9.]+)" whole_project "${whole_project}")
  project(Tenon VERSION ${CMAKE_MATCH_1} LANGUAGES C)
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/TenonAddPlugin.cmake)

add_library(tenon_sdk INTERFACE)
add_library(Tenon::sdk ALIAS tenon_sdk)
set_target_properties(tenon_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(tenon_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(TENON_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
write_basic_package_version_file(TenonConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(TARGETS tenon_sdk EXPORT TenonSdkTargets COMPONENT sdk)
install(EXPORT TenonSdkTargets NAMESPACE Tenon:: DESTINATION ${package} COMPONENT sdk)
install(DIRECTORY cmake/ DESTINATION ${package} COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TenonConfigVersion.cmake
  DESTINATION ${package} COMPONENT sdk)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT sdk)
install(DIRECTORY examples/
  DESTINATION ${CMAKE_INSTALL_DATADIR}/tenon/examples/plugins COMPONENT sdk)
