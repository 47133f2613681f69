// An owned block of memory, on the host or on a device.
#pragma once

#include <cstddef>
#include <utility>

#include "core/limits/budget.hpp"

namespace tenon::core {

/// A device's memory.
class Allocator {
 public:
  virtual void* allocate(size_t size) const = 0;
  virtual void release(void* memory) const = 0;

 protected:
  ~Allocator() = default;
};

/// Aligned to 64 bytes and not initialised. Large blocks come straight from the kernel, so that
/// freeing one returns its pages and does not leave a hole in the application's heap.
class Memory {
 public:
  static constexpr size_t alignment = 64;

  Memory() = default;
  /// From an allocator, data() is only a handle. Host memory is charged to the budget in force.
  explicit Memory(size_t size, const Allocator* allocator = nullptr);
  Memory(Memory&& other) noexcept { swap(other); }
  Memory& operator=(Memory&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Memory();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  bool contains(const void* pointer) const {
    if (allocator_ != nullptr) return pointer == data_;
    return data_ != nullptr && pointer >= data_ && pointer < data_ + size_;
  }

  /// For a block that becomes the application's.
  void drop_charge() { charge_ = {}; }

  /// Makes the block at least this large, and never null. Its contents are lost if it grows.
  void reserve(size_t size, const Allocator* allocator = nullptr) {
    if (size <= size_ && data_ != nullptr) return;
    *this = Memory();
    *this = Memory(size, allocator);
  }

 private:
  void swap(Memory& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(allocator_, other.allocator_);
    std::swap(charge_, other.charge_);
  }

  std::byte* data_ = nullptr;
  size_t size_ = 0;
  const Allocator* allocator_ = nullptr;
  Charge charge_;
};

}  // namespace tenon::core
