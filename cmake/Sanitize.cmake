# The build under AddressSanitizer and UBSan, which the fuzzers share.
#
# It is made cheap to compile: it is unoptimised, has one precompiled header and one instruction
# set, and leaves out the GPU plugins and the Python module.
option(TENON_SANITIZE "Build with AddressSanitizer, UBSan and libFuzzer's coverage" OFF)

# tenon_share_precompiled_header(FOLDER): for every C++ target under the folder.
function(tenon_share_precompiled_header folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "UTILITY|INTERFACE" AND NOT target STREQUAL tenon_precompiled)
      target_precompile_headers(${target} REUSE_FROM tenon_precompiled)
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    tenon_share_precompiled_header(${inner})
  endforeach()
endfunction()

if(NOT TENON_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "TENON_SANITIZE needs clang, for libFuzzer")
endif()

set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
set(kernels "tenon_common$<SEMICOLON>tenon_cpu$<SEMICOLON>tenon_bolt$<SEMICOLON>tenon_precompiled")
set(ignored ${CMAKE_CURRENT_LIST_DIR}/sanitize_ignore.txt)
# Programs and libraries can share a precompiled header only if they are compiled alike.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_options(-fPIC -march=native -gline-tables-only ${sanitizers}
  -fsanitize-address-use-after-return=never -fsanitize-coverage=inline-8bit-counters,pc-table
  # Checks that are calls compile a third sooner, but would slow the kernels too much.
  $<$<NOT:$<IN_LIST:$<TARGET_PROPERTY:NAME>,${kernels}>>:-fsanitize-address-outline-instrumentation>
  -fsanitize-ignorelist=${ignored} -fsanitize-coverage-ignorelist=${ignored})
# Clang warns of libstdc++ 12's own stable_sort.
add_compile_options(-Wno-deprecated-declarations)
add_compile_definitions(_GLIBCXX_ASSERTIONS HWY_COMPILE_ONLY_STATIC TENON_SANITIZE)
add_link_options(${sanitizers})
# The sanitisers' runtime is in the program. This comes after any --no-undefined, and undoes it.
link_libraries(-Wl,-z,undefs)

file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
file(CONFIGURE OUTPUT precompiled.c CONTENT "")
add_library(tenon_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp
  ${PROJECT_BINARY_DIR}/precompiled.c)
set(headers algorithm array atomic bit chrono cmath cstring deque filesystem fstream functional list
  map memory mutex numeric optional set span sstream string thread unordered_map unordered_set
  variant vector boost/container/small_vector.hpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND headers immintrin.h)
endif()
list(TRANSFORM headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
target_precompile_headers(tenon_precompiled PRIVATE <stddef.h> ${headers})
cmake_language(DEFER CALL tenon_share_precompiled_header ${PROJECT_SOURCE_DIR})
