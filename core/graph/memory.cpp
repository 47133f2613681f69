// Allocates small blocks from the heap and large ones by mapping.
#include "core/graph/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "core/error.hpp"

namespace tenon::core {
namespace {

#ifdef TENON_SANITIZE
constexpr size_t least_mapped = SIZE_MAX;  // the sanitiser guards the heap alone
#else
constexpr size_t least_mapped = size_t{256} << 10;
#endif

}  // namespace

Memory::Memory(size_t size, const Allocator* allocator)
    : size_(std::max<size_t>(size, 1)), allocator_(allocator) {
  if (allocator == nullptr) charge_ = Charge(size);
  void* block = nullptr;
  if (allocator != nullptr) {
    block = allocator->allocate(size_);
  } else if (size_ < least_mapped) {
    block = ::operator new(size_, std::align_val_t(alignment), std::nothrow);
  } else {
    block = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block != MAP_FAILED) madvise(block, size_, MADV_HUGEPAGE);
  }
  if (block == nullptr || block == MAP_FAILED) {
    fail(TENON_ERROR_OUT_OF_MEMORY, "out of memory: {} bytes are needed in one block", size);
  }
  data_ = static_cast<std::byte*>(block);
}

Memory::~Memory() {
  if (allocator_ != nullptr) {
    allocator_->release(data_);
  } else if (size_ < least_mapped) {
    ::operator delete(data_, std::align_val_t(alignment));
  } else {
    munmap(data_, size_);
  }
}

}  // namespace tenon::core
