// A whole file, mapped for reading.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tenon::core {

/// Tells one file, as it is now, from any copy of it and from itself once it is written to. It
/// survives a change of name. 0 if the system does not say.
uint64_t file_stamp(int descriptor);

class MappedFile {
 public:
  /// Throws, with the cause but not the path, unless it is a regular file that can be read.
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }
  uint64_t stamp() const { return stamp_; }

  /// What is read from the disk then stays in the page cache in huge pages, if the system can, and
  /// later processes map each with one fault.
  void prefer_huge_pages() const;

 private:
  void* start_ = nullptr;
  size_t size_ = 0;
  uint64_t stamp_ = 0;
};

}  // namespace tenon::core
