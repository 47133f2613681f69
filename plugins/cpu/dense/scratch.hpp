// Floats in a step's scratch memory: reserved in `resize` and found in `run`.
#pragma once

#include <tenon/sdk/context.hpp>

#include <cstdint>

namespace tenon::cpu {

class ScratchFloats {
 public:
  ScratchFloats() = default;

  /// Reserves `copies` arrays of `count` floats, each aligned to a cache line.
  ScratchFloats(sdk::ResizeContext& context, int64_t count, int64_t copies = 1)
      : stride_(sdk::round_up(count, 16)) {
    int64_t bytes = 0;
    if (__builtin_mul_overflow(stride_, copies * int64_t{sizeof(float)}, &bytes)) {
      throw std::bad_alloc();
    }
    offset_ = context.reserve_scratch(static_cast<size_t>(bytes));
  }

  /// An array for each worker, or just one for work that stays on the calling thread.
  static ScratchFloats per_worker(sdk::ResizeContext& context, int64_t count, bool threaded) {
    return {context, count, threaded ? static_cast<int64_t>(context.thread_count()) : 1};
  }

  float* find(const sdk::RunContext& context, int64_t copy = 0) const {
    return context.scratch<float>(offset_) + copy * stride_;
  }

 private:
  int64_t stride_ = 0;
  size_t offset_ = 0;
};

}  // namespace tenon::cpu
