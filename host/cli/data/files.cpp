// Reads and writes whole files.
#include "cli/data/files.hpp"

#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "cli/failure.hpp"

namespace tenon::cli {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void fail_to(std::string_view verb, const std::string& path, int code = errno) {
  sdk::fail(TENON_ERROR_FILE, "cannot ", verb, " \"", path, "\": ", std::strerror(code));
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail_to("read", path);
  // In pieces, since a pipe has no size.
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) {
    bytes.append(piece.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail_to("read", path);
  return bytes;
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  const File file(std::fopen(path.c_str(), "wb"));
  if (!file) fail_to("write", path);
  for (const std::string_view part : parts) {
    if (part.empty()) continue;
    if (std::fwrite(part.data(), 1, part.size(), file.get()) != part.size()) fail_to("write", path);
  }
  if (std::fflush(file.get()) != 0) fail_to("write", path);
}

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail_to("make the folder", path, error.value());
}

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

std::string extension(const std::string& path) {
  std::string result = std::filesystem::path(path).extension();
  for (char& letter : result) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return result;
}

}  // namespace tenon::cli
