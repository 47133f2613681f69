option(TENON_VERSIONED_SONAME "Give libtenon.so a version, which takes symbolic links" ON)

find_package(nlohmann_json 3 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon SHARED ${sources})
add_library(Tenon::tenon ALIAS tenon)
target_include_directories(tenon PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon PUBLIC Tenon::sdk PRIVATE tenon_core tenon_fmt nlohmann_json::nlohmann_json)
# dlclose must leave it in place: it holds the plugins, which are entered once, and it has threads.
target_link_options(tenon PRIVATE LINKER:-z,nodelete)
target_link_options(tenon PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                  LINKER:--no-undefined)
set_target_properties(tenon PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(TENON_VERSIONED_SONAME)
  set_target_properties(tenon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
tenon_compile_by_folder(tenon)
