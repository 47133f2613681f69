// Maps files, and says why one cannot be mapped.
#include "core/system/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "core/error.hpp"
#include "core/system/checksum.hpp"

namespace tenon::core {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  const std::error_code cause(errno, std::generic_category());
  const bool lacks_memory = cause == std::errc::not_enough_memory;
  fail(lacks_memory ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_FILE, "cannot {} it: {}", action,
       cause.message());
}

struct Descriptor {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  explicit Descriptor(const std::string& path)
      : number(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (number < 0) fail_to("open");
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number); }

  int number;
};

}  // namespace

/// A copy can be given the same size and time of change, and may chance on the same inode, but its
/// time of birth is the system's to set.
uint64_t file_stamp(int descriptor) {
  constexpr unsigned wanted = STATX_INO | STATX_SIZE | STATX_MTIME | STATX_BTIME;
  struct statx status = {};
  if (statx(descriptor, "", AT_EMPTY_PATH, wanted, &status) != 0) return 0;
  if ((status.stx_mask & wanted) != wanted) return 0;
  const auto nanoseconds = [](const statx_timestamp& time) {
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  };
  const std::array<uint64_t, 4> words = {status.stx_ino, status.stx_size,
                                         nanoseconds(status.stx_mtime),
                                         nanoseconds(status.stx_btime)};
  return checksum(std::as_bytes(std::span(words)));
}

MappedFile::MappedFile(const std::string& path) {
  const Descriptor file(path);
  struct stat status = {};
  if (fstat(file.number, &status) != 0) fail_to("examine");
  if (S_ISDIR(status.st_mode)) fail(TENON_ERROR_FILE, "it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) fail(TENON_ERROR_FILE, "it is not a regular file");
  size_ = static_cast<size_t>(status.st_size);
  stamp_ = file_stamp(file.number);
  if (size_ == 0) return;
  start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start_ == MAP_FAILED) fail_to("map");
}

void MappedFile::prefer_huge_pages() const {
  madvise(start_, size_, MADV_HUGEPAGE);
}

MappedFile::~MappedFile() {
  if (size_ != 0) munmap(start_, size_);
}

}  // namespace tenon::core
