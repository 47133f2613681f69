// A whole file, mapped for reading.
#pragma once

#include <string>
#include <string_view>

namespace tenon::core {

class MappedFile {
 public:
  /// Throws, with the cause but not the path, unless it is a regular file that can be read.
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tenon::core
