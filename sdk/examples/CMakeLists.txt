# The example plugins, as part of Tenon's build or as a project of their own.
cmake_minimum_required(VERSION 3.25)
if(NOT TARGET Tenon::sdk)
  project(TenonExamplePlugins LANGUAGES C CXX)
  find_package(Tenon REQUIRED)
endif()

# Kept out of the default plugin folder: load them with --plugin-dir.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
tenon_add_plugin(threshold SOURCES threshold.cpp)
tenon_add_plugin(row_sum SOURCES row_sum.c)
tenon_add_plugin(top_k SOURCES top_k.cpp)
tenon_add_plugin(npu SOURCES npu/plugin.cpp)
