cmake_minimum_required(VERSION 3.25)
project(Tenon VERSION 1.0.0 DESCRIPTION "A neural-network inference runtime" LANGUAGES C CXX)

option(TENON_BUILD_TESTS "Build the C++ tests and the plugins that tests load" OFF)
option(TENON_BUILD_EXAMPLES "Build the SDK's example plugins" ON)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# The static library passes on what its plugins link.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)

# Only kernels gain from -O3, and they ask for it themselves; the rest builds sooner without.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
# Designated initialisers leave out members on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

find_program(TENON_CCACHE ccache)
if(TENON_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT TENON_SANITIZE)
  # With relative paths, other build folders and other clones share the objects. So does the
  # wheel's build, although Python gives it a locale where the shell has none.
  set(launcher env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_SLOPPINESS=locale ${TENON_CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${launcher})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher})
endif()

include(cmake/EmbedFiles.cmake)
include(cmake/FolderUnits.cmake)
include(cmake/Sanitize.cmake)
include(cmake/SourceDigest.cmake)

add_subdirectory(sdk)
add_subdirectory(core)
add_subdirectory(plugins)
add_subdirectory(host)
if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
