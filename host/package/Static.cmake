# libtenon_static.a: the library and chosen plugins, from the objects of the shared ones.
#
# Each becomes one object that shows only what its shared form exports, so the plugins' private names
# stay as far from one another's, and from the application's, as the loader would keep them.
option(TENON_STATIC "Build and install libtenon_static.a" OFF)
set(TENON_STATIC_PLUGINS "cpu;bolt" CACHE STRING "The plugins in libtenon_static.a")

set(static_folder ${CMAKE_CURRENT_BINARY_DIR}/static)
file(MAKE_DIRECTORY ${static_folder})

# seal(OUTPUT EXPORTS_REGEX ENTRY_NAME INPUT...)
function(seal output exports entry)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/seal.cmake)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DLINKER=${CMAKE_LINKER} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY}
            -DOUTPUT=${output} -DEXPORTS=${exports} -DENTRY=${entry} "-DINPUTS=${ARGN}" -P ${script}
    DEPENDS ${ARGN} ${script} VERBATIM)
endfunction()

# Appends what TARGET links to `archives`, if it is built here, or to `system_libraries`. Highway
# is left to the caller.
function(gather_libraries target)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  foreach(library IN LISTS libraries)
    if(NOT TARGET ${library})
      continue()
    endif()
    get_target_property(type ${library} TYPE)
    get_target_property(is_imported ${library} IMPORTED)
    if(type STREQUAL "INTERFACE_LIBRARY" OR (is_highway_shared AND library STREQUAL "hwy::hwy"))
      continue()
    elseif(is_imported)
      list(APPEND system_libraries $<TARGET_FILE:${library}>)
    else()
      list(APPEND archives $<TARGET_FILE:${library}>)
      gather_libraries(${library})
    endif()
  endforeach()
  return(PROPAGATE archives system_libraries)
endfunction()

set(sealed ${static_folder}/tenon.o)
set(system_libraries "")
set(declarations "")
set(entries "")
foreach(name IN LISTS TENON_STATIC_PLUGINS)
  if(NOT TARGET tenon_${name})
    message(FATAL_ERROR "TENON_STATIC_PLUGINS names ${name}, but this build has no such plugin")
  endif()
  string(MAKE_C_IDENTIFIER tenon_plugin_entry_${name} entry)
  set(archives "")
  gather_libraries(tenon_${name})
  seal(${static_folder}/${name}.o ^tenon_plugin_entry$ ${entry}
    $<TARGET_OBJECTS:tenon_${name}> ${archives})
  list(APPEND sealed ${static_folder}/${name}.o)
  string(APPEND declarations "tenon_status ${entry}(const tenon_host*, tenon_error*);\n")
  string(APPEND entries "${entry}, ")
endforeach()

configure_file(linked_plugins.c.in linked_plugins.c @ONLY)
add_library(tenon_linked_plugins OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/linked_plugins.c)
target_link_libraries(tenon_linked_plugins PRIVATE Tenon::sdk)
seal(${static_folder}/tenon.o ^tenon_ tenon_plugin_entry $<TARGET_OBJECTS:tenon>
  $<TARGET_OBJECTS:tenon_linked_plugins> $<TARGET_OBJECTS:tenon_fmt> $<TARGET_FILE:tenon_core>)

add_library(tenon_static STATIC ${sealed})
set_target_properties(tenon_static PROPERTIES
  LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
if(NOT TENON_STATIC)
  set_target_properties(tenon_static PROPERTIES EXCLUDE_FROM_ALL ON)
  set(on_request EXCLUDE_FROM_ALL)
endif()

list(APPEND system_libraries -lstdc++ -lm -ldl -pthread)
set(pkgconfig_libraries "\${libdir}/libtenon_static.a")
if(carried_highway)
  list(APPEND pkgconfig_libraries "\${plugindir}/${carried_highway}")
  target_link_libraries(tenon_static INTERFACE
    $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${plugin_folder}/${carried_highway}>
    $<BUILD_INTERFACE:hwy::hwy>)
endif()
target_link_libraries(tenon_static INTERFACE Tenon::sdk ${system_libraries})
target_include_directories(tenon_static INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/host/api/include>)
set_target_properties(tenon_static PROPERTIES EXPORT_NAME static)
add_library(Tenon::static ALIAS tenon_static)

list(JOIN system_libraries " " system_flags)
list(JOIN pkgconfig_libraries " " own_flags)
write_pkgconfig(tenon-static "${own_flags} ${system_flags}")
install(TARGETS tenon_static EXPORT TenonStaticTargets ARCHIVE COMPONENT static ${on_request})
install(EXPORT TenonStaticTargets NAMESPACE Tenon::
  DESTINATION ${cmake_folder} COMPONENT static ${on_request})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tenon-static.pc
  DESTINATION ${pkgconfig_folder} COMPONENT static ${on_request})
