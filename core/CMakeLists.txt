find_package(Boost 1.74 CONFIG REQUIRED)
find_package(FlatBuffers CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(OUTPUT ${generated}/${name}_generated.h
    COMMAND flatbuffers::flatc --cpp -o ${generated} ${schema}
    DEPENDS ${schema})
  list(APPEND schema_headers ${generated}/${name}_generated.h)
endforeach()
add_custom_target(tenon_schemas DEPENDS ${schema_headers})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

# Rules and lowerings run once a model or once a plan, so they are built small, which is also quick.
set(cold_sources ${sources})
list(FILTER cold_sources INCLUDE REGEX "/core/(import|ops/[^/]+|passes|registry|schedule|store)/")
list(REMOVE_ITEM sources ${cold_sources})
add_library(tenon_core_cold OBJECT ${cold_sources})
target_compile_options(tenon_core_cold PRIVATE $<$<CONFIG:Release>:-Os>)
add_library(tenon_core STATIC ${sources} $<TARGET_OBJECTS:tenon_core_cold>)

foreach(part tenon_core tenon_core_cold)
  tenon_compile_by_folder(${part})
  add_dependencies(${part} tenon_schemas)
  target_include_directories(${part} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(${part} SYSTEM PRIVATE
    ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${generated})
  target_link_libraries(${part} PUBLIC
    Tenon::sdk Boost::headers fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
  # GCC cannot see that a small_vector's inline storage is read only while the elements fit in it.
  target_compile_options(${part} PUBLIC $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-stringop-overread>)
endforeach()
