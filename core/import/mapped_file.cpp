// Maps files, and says why one cannot be mapped.
#include "core/import/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/error.hpp"

namespace tenon::core {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  const std::error_code cause(errno, std::generic_category());
  fail(TENON_ERROR_FILE, "cannot {} it: {}", action, cause.message());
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

MappedFile::MappedFile(const std::string& path) {
  const Descriptor file(path);
  struct stat status = {};
  if (fstat(file.number, &status) != 0) fail_to("examine");
  if (S_ISDIR(status.st_mode)) fail(TENON_ERROR_FILE, "it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) fail(TENON_ERROR_FILE, "it is not a regular file");
  size_ = static_cast<size_t>(status.st_size);
  if (size_ == 0) return;
  start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start_ == MAP_FAILED) fail_to("map");
}

MappedFile::~MappedFile() {
  if (size_ != 0) munmap(start_, size_);
}

}  // namespace tenon::core
