# Kept out of the default plugin folder: load them with --plugin-dir build/examples.
tenon_add_plugin(threshold OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples SOURCES threshold.cpp)
tenon_add_plugin(row_sum OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples SOURCES row_sum.c)
