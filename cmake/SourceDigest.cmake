# tenon_add_source_digest(TARGET NAMESPACE FOLDER...)
#
# Adds to the target `const char* NAMESPACE::source_digest()`, which changes whenever a C++ file
# under one of the folders does. Run as a script, this file writes that function.
function(tenon_find_cpp_files result folders)
  list(TRANSFORM folders APPEND /*.?pp)
  file(GLOB_RECURSE files ${ARGN} ${folders})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  tenon_find_cpp_files(files "${FOLDERS}")
  set(hashes "")
  foreach(path IN LISTS files)
    file(SHA256 ${path} hash)
    list(APPEND hashes ${hash})
  endforeach()
  string(SHA256 digest "${hashes}")
  string(SUBSTRING ${digest} 0 12 digest)
  # Unlike file(WRITE), this leaves an equal file alone, so that configuring relinks nothing.
  file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
namespace ${NAMESPACE} {

const char* source_digest() {
  return "${digest}";
}

}  // namespace ${NAMESPACE}
]])
  return()
endif()

function(tenon_add_source_digest target namespace)
  tenon_find_cpp_files(files "${ARGN}" CONFIGURE_DEPENDS)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/source_digest.cpp)
  set(script -DOUTPUT=${output} -DNAMESPACE=${namespace} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  add_custom_command(OUTPUT ${output} COMMAND ${CMAKE_COMMAND} "-DFOLDERS=${ARGN}" ${script}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM)
  # The linter reads the generated file too.
  execute_process(COMMAND ${CMAKE_COMMAND} "-DFOLDERS=${ARGN}" ${script})
  target_sources(${target} PRIVATE ${output})
endfunction()
