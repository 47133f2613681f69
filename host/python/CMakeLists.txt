# The package's native module. It is built for the Python on PATH, or Python_EXECUTABLE, if that has
# nanobind; nothing else in Tenon needs Python.
if(NOT "${Python_EXECUTABLE}" STREQUAL "${TENON_CONFIGURED_PYTHON}")
  # FindPython would keep the headers of the Python that this folder had before.
  get_directory_property(remembered CACHE_VARIABLES)
  list(FILTER remembered INCLUDE REGEX "^(_Python_|NB_SUFFIX|nanobind_DIR)")
  foreach(variable IN LISTS remembered)
    unset(${variable} CACHE)
  endforeach()
  set(TENON_CONFIGURED_PYTHON "${Python_EXECUTABLE}" CACHE INTERNAL "")
endif()
set(Python_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT nanobind_folder)
  set(absent "no Python 3.11 or newer with its headers and nanobind was found")
  if(SKBUILD)
    message(FATAL_ERROR "The wheel cannot be built: ${absent}")
  endif()
  message(STATUS "The Python module is not built: ${absent}")
  return()
endif()
find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_folder} NO_DEFAULT_PATH)

nanobind_add_module(tenon_python NB_DOMAIN tenon NB_SUPPRESS_WARNINGS native/module.cpp)
target_link_libraries(tenon_python PRIVATE Tenon::tenon)
set_target_properties(tenon_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python)
# nanobind's own sources are not ours to warn about or to lint.
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# A wheel is a whole installation inside the package's folder, with the module at its top.
if(SKBUILD)
  set_target_properties(tenon_python PROPERTIES
    INSTALL_RPATH $ORIGIN/lib BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS tenon_python LIBRARY DESTINATION .)
  install(DIRECTORY examples/ DESTINATION share/tenon/examples/python PATTERN __pycache__ EXCLUDE)
endif()
