// A step that may call cuDNN or cuBLASLt between launches of Tenon's own kernels.
#pragma once

#include <functional>

#include "common/gpu/frame/launch.hpp"

namespace tenon::cuda {

/// The state of such a kernel; any of the three may be empty.
struct LibraryCall {
  void enqueue(const sdk::RunContext& context) const {
    before.enqueue(context);
    if (library) library(context);
    after.enqueue(context);
  }

  gpu::Launches before;
  std::function<void(const sdk::RunContext&)> library;
  gpu::Launches after;
};

/// The base of a kernel class whose `resize` returns a LibraryCall.
struct LibraryCaller {
  static void run(sdk::RunContext& context, const LibraryCall& call) { call.enqueue(context); }
};

inline std::byte* scratch_address(const sdk::RunContext& context, size_t offset) {
  return static_cast<std::byte*>(context.scratch_memory()) + context.scratch_offset() + offset;
}

/// Scratch memory for a library, which wants it more aligned than the host promises.
class Workspace {
 public:
  Workspace() = default;
  Workspace(sdk::ResizeContext& context, size_t size)
      : size_(size), offset_(size == 0 ? 0 : context.reserve_scratch(size + alignment)) {}

  size_t size() const { return size_; }

  void* address(const sdk::RunContext& context) const {
    if (size_ == 0) return nullptr;
    std::byte* start = scratch_address(context, offset_);
    return start + (alignment - reinterpret_cast<uintptr_t>(start) % alignment);
  }

 private:
  static constexpr size_t alignment = 256;

  size_t size_ = 0;
  size_t offset_ = 0;
};

}  // namespace tenon::cuda
