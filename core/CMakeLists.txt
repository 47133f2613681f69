find_package(Boost 1.74 CONFIG REQUIRED)
find_package(FlatBuffers CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/cache_generated.h
  COMMAND flatbuffers::flatc --cpp -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/store/cache.fbs
  DEPENDS store/cache.fbs)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_core STATIC ${sources} ${generated}/cache_generated.h)
target_include_directories(tenon_core PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(tenon_core SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR}
                                                     ${generated})
target_link_libraries(tenon_core PUBLIC Tenon::sdk Boost::headers fmt::fmt Threads::Threads
                                        ${CMAKE_DL_LIBS})

# Rules and lowerings run once a model or once a plan, so they are built small, which is also quick.
file(GLOB_RECURSE cold CONFIGURE_DEPENDS import/*.cpp ops/*.cpp passes/*.cpp registry/*.cpp
     schedule/*.cpp store/*.cpp)
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

# GCC cannot see that a small_vector's inline storage is read only while the elements fit in it.
target_compile_options(tenon_core PUBLIC $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-stringop-overread>)
