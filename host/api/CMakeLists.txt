find_package(nlohmann_json 3 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon SHARED ${sources})
add_library(Tenon::tenon ALIAS tenon)
target_include_directories(tenon PUBLIC include)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon PUBLIC Tenon::sdk PRIVATE tenon_core nlohmann_json::nlohmann_json)
target_link_options(tenon PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                  LINKER:--no-undefined)
set_target_properties(tenon PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
tenon_compile_by_folder(tenon)
