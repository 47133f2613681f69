set(TENON_PLUGIN_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon)

add_subdirectory(common)
add_subdirectory(cpu)
add_subdirectory(bolt)
