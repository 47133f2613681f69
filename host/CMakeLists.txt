add_subdirectory(fmt)
add_subdirectory(api)
add_subdirectory(cli)
add_subdirectory(package)
