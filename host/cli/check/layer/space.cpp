// Copies to and from a kernel's memory, and watches the margins of blocks.
#include "cli/check/layer/space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace tenon::cli {
namespace {

size_t page_size() {
  return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

/// Whole pages for `size` bytes, and one at each end that cannot be touched.
std::span<std::byte> map_between_fences(size_t size) {
  const size_t page = page_size();
  const size_t open = (size + page - 1) / page * page;
  void* start = mmap(nullptr, open + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const std::span mapping(static_cast<std::byte*>(start), open + 2 * page);
  if (mprotect(&mapping[page], open, PROT_READ | PROT_WRITE) == 0) return mapping;
  munmap(start, mapping.size());
  throw std::bad_alloc();
}

/// The position of the first byte of another value, or else the size.
size_t first_other(std::span<const std::byte> bytes, std::byte value) {
  if (bytes.empty() || bytes[0] != value) return 0;
  if (std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0) return bytes.size();
  const auto differs = [&](std::byte byte) { return byte != value; };
  return static_cast<size_t>(std::ranges::find_if(bytes, differs) - bytes.begin());
}

}  // namespace

Bytes Space::read(void* memory, size_t offset, size_t size) const {
  Bytes bytes(size);
  if (size == 0) return bytes;
  if (is_host()) {
    std::memcpy(bytes.data(), static_cast<std::byte*>(memory) + offset, size);
  } else {
    call_plugin(table->download, queue, memory, offset, bytes.data(), size);
    finish();
  }
  return bytes;
}

void Space::write(void* memory, size_t offset, std::span<const std::byte> bytes) const {
  if (bytes.empty()) return;
  if (is_host()) {
    std::memcpy(static_cast<std::byte*>(memory) + offset, bytes.data(), bytes.size());
  } else {
    call_plugin(table->upload, queue, bytes.data(), memory, offset, bytes.size());
    finish();
  }
}

void Space::finish() const {
  if (!is_host()) call_plugin(table->finish, queue);
}

GuardedBlock::GuardedBlock(const Space& space, std::string name,
                           std::span<const std::byte> contents, size_t back_margin, std::byte guard)
    : space_(space),
      name_(std::move(name)),
      size_(contents.size()),
      total_(margin + size_ + back_margin),
      guard_(guard) {
  Bytes image(total_, guard);
  std::copy_n(contents.data(), size_, image.data() + margin);
  if (space.is_host()) {
    mapping_ = map_between_fences(total_);
    memory_ = &mapping_[mapping_.size() - page_size() - total_];
  } else {
    call_plugin(space.table->allocate, space.device, total_, &memory_);
  }
  try {
    space.write(memory_, 0, image);
  } catch (...) {
    release();
    throw;
  }
}

GuardedBlock::~GuardedBlock() {
  release();
}

void GuardedBlock::release() const {
  if (space_.is_host()) {
    munmap(mapping_.data(), mapping_.size());
  } else {
    space_.table->release(space_.device, memory_);
  }
}

Bytes GuardedBlock::contents() const {
  const Bytes image = space_.read(memory_, 0, total_);
  if (const size_t at = first_other(std::span(image).first(margin), guard_); at != margin) {
    breach("it wrote {} bytes before the start of {}", margin - at, name_);
  }
  const auto back = std::span(image).subspan(margin + size_);
  if (const size_t at = first_other(back, guard_); at != back.size()) {
    breach("it wrote past the end of {}, at byte {} of {}", name_, size_ + at, size_);
  }
  return {image.data() + margin, image.data() + margin + size_};
}

}  // namespace tenon::cli
