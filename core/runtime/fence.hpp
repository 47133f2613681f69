// Under AddressSanitizer, closes all of an arena but what the kernel in hand was given.
#pragma once

#include <tenon/plugin.h>

#include "core/graph/memory.hpp"

namespace tenon::core {

/// Without this, a kernel could run over from one tensor into the next unseen. In other builds it
/// does nothing.
class Fence {
 public:
#ifdef TENON_SANITIZE
  /// The bytes that are left free after each buffer.
  static constexpr size_t gap = Memory::alignment;

  Fence(const Memory& arena, const tenon_run_context& context, size_t scratch_size);
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence();

 private:
  const Memory* arena_;
#else
  static constexpr size_t gap = 0;

  Fence(const Memory& /*arena*/, const tenon_run_context& /*context*/, size_t /*scratch_size*/) {}
#endif
};

}  // namespace tenon::core
