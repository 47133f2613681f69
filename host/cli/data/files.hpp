// Reads and writes whole files.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tenon::cli {

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

/// With its parents.
void make_folder(const std::string& path);
bool exists(const std::string& path);

/// In lower case, with the dot; "" if there is none.
std::string extension(const std::string& path);

}  // namespace tenon::cli
