# What is installed beside the SDK, and the packages. Every path is relative, so a prefix can move.
include(GNUInstallDirs)
find_package(hwy CONFIG REQUIRED)

set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/tenon)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
set(pkgconfig_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
set(example_folder ${CMAKE_INSTALL_DATADIR}/tenon/examples)

# set_search_path(TARGET... FOLDERS FOLDER...): where each finds its libraries, installed or not.
# A path that CMake rewrites at installation is padded with empty entries, which the loader reads as
# the working directory.
function(set_search_path)
  cmake_parse_arguments(PARSE_ARGV 0 search "" "" FOLDERS)
  set_property(TARGET ${search_UNPARSED_ARGUMENTS} APPEND PROPERTY INSTALL_RPATH ${search_FOLDERS})
  set_target_properties(${search_UNPARSED_ARGUMENTS} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# ---- runtime: the library and its plugins ----

set(plugins "")
get_directory_property(folders DIRECTORY ${PROJECT_SOURCE_DIR}/plugins SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "MODULE_LIBRARY")
      list(APPEND plugins ${target})
    endif()
  endforeach()
endforeach()
set_search_path(${plugins} FOLDERS $ORIGIN)
install(TARGETS ${plugins} LIBRARY DESTINATION ${plugin_folder} COMPONENT runtime)
install(TARGETS tenon EXPORT TenonTargets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)

# Distributions have Highway only as a shared library, so the plugins carry it if they need it. On
# x86-64 and AArch64 only its assertions do: see highway_targets.cpp.
get_target_property(highway_type hwy::hwy TYPE)
string(COMPARE EQUAL ${highway_type} SHARED_LIBRARY is_highway_shared)
if(is_highway_shared AND NOT (CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64" AND
    CMAKE_BUILD_TYPE MATCHES Rel AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize))
  set(carried_highway libhwy.so.${hwy_VERSION_MAJOR})
  install(FILES $<TARGET_FILE:hwy::hwy> RENAME ${carried_highway}
    DESTINATION ${plugin_folder} COMPONENT runtime)
endif()

# ---- cli ----

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_search_path(tenon_cli FOLDERS $ORIGIN/${bin_to_lib} $ORIGIN/../lib)
install(TARGETS tenon_cli COMPONENT cli)

# ---- development: what building an application takes, beside the SDK's headers ----

install(DIRECTORY ../api/include/ TYPE INCLUDE COMPONENT development)
install(EXPORT TenonTargets NAMESPACE Tenon:: DESTINATION ${cmake_folder} COMPONENT development)
install(DIRECTORY ../examples/ DESTINATION ${example_folder}/embedding COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/scripts/digits DESTINATION ${example_folder}
  COMPONENT development PATTERN *.py EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE
  DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tenon COMPONENT development)

# write_pkgconfig(NAME LIBS): makes NAME.pc in this build folder.
function(write_pkgconfig name libs)
  file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(READ tenon.pc.in template)
  string(CONFIGURE "${template}" text @ONLY)
  file(GENERATE OUTPUT ${name}.pc CONTENT "${text}")
endfunction()

write_pkgconfig(tenon "-L\${libdir} -ltenon")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tenon.pc
  DESTINATION ${pkgconfig_folder} COMPONENT development)

include(Static.cmake)
include(Archives.cmake)
