// Writes a draft and renames it.
#include "core/store/draft_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <iterator>
#include <random>

#include "core/error.hpp"
#include "core/system/mapped_file.hpp"

namespace tenon::core {

DraftFile::DraftFile(const std::string& destination, std::filesystem::perms permissions)
    : name_(destination) {
  namespace fs = std::filesystem;
  if (destination.empty()) fail(TENON_ERROR_INVALID_ARGUMENT, "the file to write has no name");
  std::error_code failure;
  const fs::file_status status = fs::status(destination, failure);
  if (fs::is_directory(status)) fail_with("it is a folder");
  if (fs::exists(status) && !fs::is_regular_file(status)) fail_with("it is not a regular file");
  destination_ = fs::weakly_canonical(destination, failure);
  if (failure) fail_with(failure.message());

  const bool is_replacing = fs::exists(status);
  const auto mode =
      static_cast<mode_t>(is_replacing ? status.permissions() & fs::perms::all : permissions);
  if (!open_unnamed(mode)) {
    path_ = fresh_name();
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    check(descriptor_ >= 0);
    has_name_ = true;
  }
  // Some file systems have no permissions to set.
  if (is_replacing) fchmod(descriptor_, mode);
}

/// False on a file system that has no such files, or without /proc, by which they get a name.
bool DraftFile::open_unnamed(mode_t mode) {
  const std::filesystem::path folder = std::filesystem::path(destination_).parent_path() / ".";
  constexpr size_t longest_path = 32;
  path_.reserve(longest_path);  // so that nothing throws while the descriptor has no owner
  descriptor_ = open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  if (descriptor_ < 0) return false;
  fmt::format_to(std::back_inserter(path_), "/proc/self/fd/{}", descriptor_);
  if (access(path_.c_str(), F_OK) == 0) return true;
  close(descriptor_);
  return false;
}

std::string DraftFile::fresh_name() const {
  return fmt::format("{}.{:08x}", destination_, std::random_device()());
}

DraftFile::~DraftFile() {
  close(descriptor_);
  if (has_name_) unlink(path_.c_str());
}

void DraftFile::write(uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    check(count > 0);
    bytes = bytes.subspan(static_cast<size_t>(count));
    offset += static_cast<uint64_t>(count);
  }
}

void DraftFile::resize(uint64_t size) {
  check(ftruncate(descriptor_, static_cast<off_t>(size)) == 0);
}

void DraftFile::publish() {
  if (!has_name_) {
    // A link cannot replace a file.
    std::string name = fresh_name();
    check(linkat(AT_FDCWD, path_.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0);
    path_ = std::move(name);
    has_name_ = true;
  }
  check(rename(path_.c_str(), destination_.c_str()) == 0);
  has_name_ = false;
}

void DraftFile::check(bool succeeded) const {
  if (!succeeded) fail_with(std::generic_category().message(errno));
}

void DraftFile::fail_with(const std::string& cause) const {
  fail(TENON_ERROR_FILE, "{} cannot be written: {}", name_, cause);
}

uint64_t DraftFile::stamp() const {
  return file_stamp(descriptor_);
}

/// File times advance in ticks, so a change within this tick would leave the time as it is. Any
/// later change moves a time that lies just before the tick.
timespec DraftFile::backdate() {
  constexpr long last_nanosecond = 999'999'999;
  struct stat status = {};
  check(fstat(descriptor_, &status) == 0);
  timespec time = status.st_mtim;
  if (time.tv_nsec-- == 0) time = {time.tv_sec - 1, last_nanosecond};
  set_time(time);
  return time;
}

/// Where times cannot be set, the stamp never matches, which is safe.
void DraftFile::set_time(const timespec& time) {
  const std::array<timespec, 2> read_and_changed = {{{0, UTIME_OMIT}, time}};
  futimens(descriptor_, read_and_changed.data());
}

void DraftFile::settle(const timespec& time) {
  set_time(time);
  check(fsync(descriptor_) == 0);
}

}  // namespace tenon::core
