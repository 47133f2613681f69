// Reads files and folders as a guest must. The standard library's streams obey the application's
// locale, leave their descriptors to the programs that it starts, and hide a lack of memory, on
// which its directory_iterator ends the process.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace tenon::core {

/// Throws std::bad_alloc if that is the cause, which must not pass for a fault of the file.
void throw_if_out_of_memory(std::error_code failure);
/// errno, after the same check.
std::error_code last_failure();

/// Nothing if it cannot be read.
std::optional<std::string> read_file(const std::string& path);

/// The paths of a folder's entries that end with `extension`, sorted.
std::vector<std::string> list_folder(const std::string& folder, std::string_view extension,
                                     std::error_code& failure);

/// The parts of a text between separators, without the empty ones.
std::vector<std::string_view> fields_of(std::string_view text, char separator);

}  // namespace tenon::core
