# tenon_embed_files(TARGET NAMESPACE SUFFIX)
#
# Adds to the target `std::string_view NAMESPACE::embedded_file(std::string_view path)`, which gives
# the text of each file under the present folder whose name has the suffix, such as .cl, and nothing
# for any other path. Run as a script, this file writes that function.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.25)
  file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/*${SUFFIX})
  set(code "#include <string_view>\n\nnamespace ${NAMESPACE} {\n\n")
  string(APPEND code "std::string_view embedded_file(std::string_view path) {\n")
  foreach(path IN LISTS paths)
    file(READ ${ROOT}/${path} text)
    string(APPEND code "  if (path == \"${path}\") return R\"embedded(${text})embedded\";\n")
  endforeach()
  string(APPEND code "  return {};\n}\n\n}  // namespace ${NAMESPACE}\n")
  # An equal file is left alone, so that configuring relinks nothing.
  file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "@code@" @ONLY)
  return()
endif()

function(tenon_embed_files target namespace suffix)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS *${suffix})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
  set(command ${CMAKE_COMMAND} -DOUTPUT=${output} -DROOT=${CMAKE_CURRENT_SOURCE_DIR}
    -DNAMESPACE=${namespace} -DSUFFIX=${suffix} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  add_custom_command(OUTPUT ${output} COMMAND ${command}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM)
  # The linter reads the generated file too.
  execute_process(COMMAND ${command})
  target_sources(${target} PRIVATE ${output})
endfunction()
