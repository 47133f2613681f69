// Reads files and folders through the C library.
#include "core/system/files.hpp"

#include <dirent.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <new>

namespace tenon::core {
namespace {

struct Close {
  void operator()(FILE* file) const { std::fclose(file); }
  void operator()(DIR* folder) const { closedir(folder); }
};

}  // namespace

void throw_if_out_of_memory(std::error_code failure) {
  if (failure == std::errc::not_enough_memory) throw std::bad_alloc();
}

std::error_code last_failure() {
  const std::error_code failure(errno, std::generic_category());
  throw_if_out_of_memory(failure);
  return failure;
}

std::optional<std::string> read_file(const std::string& path) {
  const std::unique_ptr<FILE, Close> file(std::fopen(path.c_str(), "re"));
  if (!file) {
    last_failure();
    return std::nullopt;
  }
  std::string contents;
  std::array<char, 4096> piece{};
  while (std::feof(file.get()) == 0) {
    contents.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
    if (std::ferror(file.get()) != 0) return std::nullopt;
  }
  return contents;
}

std::vector<std::string> list_folder(const std::string& folder, std::string_view extension,
                                     std::error_code& failure) {
  const std::unique_ptr<DIR, Close> entries(opendir(folder.c_str()));
  failure = entries ? std::error_code() : last_failure();
  std::vector<std::string> paths;
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.size() <= extension.size() || !name.ends_with(extension)) continue;
    paths.push_back(std::filesystem::path(folder) / name);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::vector<std::string_view> fields_of(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end != start) fields.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return fields;
}

}  // namespace tenon::core
