# The fuzzers' targets, a program that replays files through them, and under the sanitisers the
# fuzzer itself.
set(cli ${PROJECT_SOURCE_DIR}/host/cli)
add_library(tenon_fuzz_targets OBJECT exercise.cpp targets.cpp ${cli}/text.cpp
  ${cli}/data/array.cpp ${cli}/data/files.cpp ${cli}/data/npy.cpp ${cli}/data/onnx_writer.cpp)
target_include_directories(tenon_fuzz_targets PUBLIC .. ${cli}/..)
target_include_directories(tenon_fuzz_targets SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(tenon_fuzz_targets PUBLIC Tenon::tenon fmt::fmt)
tenon_compile_by_folder(tenon_fuzz_targets)

add_executable(tenon_replay replay.cpp)
target_link_libraries(tenon_replay PRIVATE tenon_fuzz_targets)
add_test(NAME findings COMMAND tenon_replay ${CMAKE_CURRENT_SOURCE_DIR}/findings)

if(NOT TENON_SANITIZE)
  return()
endif()
find_package(FlatBuffers CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS mutate/*.cpp)
add_executable(tenon_fuzz ${sources})
target_include_directories(tenon_fuzz PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(tenon_fuzz PRIVATE CHECKOUT="${PROJECT_SOURCE_DIR}")
# The mutators are not under test. ASan still serves their memory.
target_compile_options(tenon_fuzz PRIVATE
  -fno-sanitize=all -fno-sanitize-coverage=inline-8bit-counters,pc-table -Wno-unused-command-line-argument)
target_link_options(tenon_fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(tenon_fuzz PRIVATE tenon_fuzz_targets flatbuffers::flatbuffers)
set_target_properties(tenon_fuzz PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
tenon_compile_by_folder(tenon_fuzz)
