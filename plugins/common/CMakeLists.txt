find_package(hwy CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/common/gpu/")
add_library(tenon_common STATIC ${sources})
target_include_directories(tenon_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenon_common PUBLIC Tenon::sdk hwy::hwy)
# highway_targets.cpp leaves libhwy unused where it can.
target_link_options(tenon_common INTERFACE LINKER:--as-needed)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # NEON alone, as the compiler's baseline. The first name is Highway's only switch for its run-time
  # choice, which would ask for AES. Kernels keep vectors in arrays, which SVE does not allow.
  target_compile_definitions(tenon_common PUBLIC TOOLCHAIN_MISS_SYS_AUXV_H
    "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
else()
  # Each target is one more compilation of every kernel, and these two would add no speed.
  target_compile_definitions(tenon_common PUBLIC "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL)")
endif()
tenon_add_source_digest(tenon_common tenon::common
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/plugins/cpu ${PROJECT_SOURCE_DIR}/plugins/bolt)
tenon_compile_by_folder(tenon_common)
