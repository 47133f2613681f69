# tenon_compile_by_folder(TARGET)
#
# Compiles the C++ files of each of the target's folders as one unit. Most of a small file's time
# goes to the standard library's headers, so this makes the build and clang-tidy about four times
# quicker. In return, the files of a folder may not give one name to two private things.
# -DTENON_FOLDER_UNITS=OFF compiles each file alone.
option(TENON_FOLDER_UNITS "Compile the files of a folder as one unit" ON)

function(tenon_compile_by_folder target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TENON_FOLDER_UNITS} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE path)
    cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${path} is_generated)
    # A Highway source includes itself once for each instruction set.
    if(NOT is_generated)
      file(STRINGS ${path} includes_itself REGEX "HWY_TARGET_INCLUDE")
    endif()
    if(is_generated OR includes_itself)
      continue()
    endif()
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
