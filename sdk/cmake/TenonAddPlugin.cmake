# tenon_add_plugin(NAME [OUTPUT_DIRECTORY DIR] SOURCES FILE...)
#
# Adds the target tenon_NAME, which builds libtenon_NAME.so: a module that exports the plugin entry
# point and nothing else, and that needs no symbol from its host.
function(tenon_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" OUTPUT_DIRECTORY SOURCES)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
  add_library(tenon_${name} MODULE ${plugin_SOURCES})
  target_link_libraries(tenon_${name} PRIVATE Tenon::sdk)
  target_link_options(tenon_${name} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(tenon_${name} PROPERTIES
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    CXX_STANDARD 20
    LINK_DEPENDS ${exports})
  if(plugin_OUTPUT_DIRECTORY)
    set_target_properties(tenon_${name} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${plugin_OUTPUT_DIRECTORY})
  endif()
endfunction()
