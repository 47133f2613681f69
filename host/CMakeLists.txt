add_subdirectory(api)
add_subdirectory(cli)
