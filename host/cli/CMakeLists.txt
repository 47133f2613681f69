# Linked statically, so that the program does not depend on one distribution's Boost.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(nlohmann_json 3 REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.c)
add_executable(tenon_cli ${sources})
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
target_include_directories(tenon_cli PRIVATE ..)
target_include_directories(tenon_cli SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${STB_INCLUDE_DIR})
target_link_libraries(tenon_cli PRIVATE
  Tenon::tenon Boost::program_options tenon_fmt nlohmann_json::nlohmann_json)
tenon_embed_files(tenon_cli tenon::cli .in)
tenon_compile_by_folder(tenon_cli)
# stb keeps a PNG's palette on the stack, and does not check the pixels against its length.
set_source_files_properties(data/stb.c PROPERTIES
  COMPILE_OPTIONS -ftrivial-auto-var-init=zero SKIP_PRECOMPILE_HEADERS ON)
