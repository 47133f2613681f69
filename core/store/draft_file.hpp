// A file that is written under no name or another, and takes its place whole or not at all.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace tenon::core {

/// Failures name the destination and the cause. A draft that is not published is removed, and where
/// the file system allows, even if the process is killed.
class DraftFile {
 public:
  /// The draft lies beside the destination, or beside the file that it is a link to. It takes the
  /// permissions of a file that it is to replace, and else these, less the umask.
  DraftFile(const std::string& destination, std::filesystem::perms permissions);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  /// For this process to read the draft by.
  const std::string& path() const { return path_; }

  /// What is never written reads as zero, and takes no space on most file systems.
  void write(uint64_t offset, std::span<const std::byte> bytes);
  void resize(uint64_t size);

  /// Makes a last write, of `make(stamp)`, where `stamp` is what file_stamp gives from then until
  /// the file is changed. Waits until all of it is on the disk.
  template <class Make>
  void seal(uint64_t offset, const Make& make) {
    const timespec time = backdate();
    const auto last = make(stamp());
    write(offset, std::as_bytes(std::span(&last, 1)));
    settle(time);
  }

  /// A reader of the destination sees the old file or the new, and one that has the old one open or
  /// mapped keeps it.
  void publish();

 private:
  bool open_unnamed(mode_t mode);
  std::string fresh_name() const;
  void check(bool succeeded) const;
  [[noreturn]] void fail_with(const std::string& cause) const;
  uint64_t stamp() const;
  timespec backdate();
  void set_time(const timespec& time);
  void settle(const timespec& time);

  std::string name_;
  std::string destination_;
  std::string path_;
  int descriptor_ = -1;
  bool has_name_ = false;  // `path_` is one beside the destination, and must be removed
};

}  // namespace tenon::core
