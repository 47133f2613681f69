find_package(fmt CONFIG REQUIRED)

add_library(tenon_fmt OBJECT definitions.cpp)
target_link_libraries(tenon_fmt PUBLIC fmt::fmt)
target_link_options(tenon_fmt INTERFACE LINKER:--as-needed)
