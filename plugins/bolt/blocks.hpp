// Channel blocks: their width on this processor, and the groups in which tiles compute them.
#pragma once

#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <cstdint>

#include "common/isa.hpp"

namespace tenon::bolt {

/// The channels in a block, which fill one vector.
inline int64_t lanes() {
  return common::vector_lanes();
}

inline tenon_format blocked_format() {
  return TENON_FORMAT_BLOCKED(lanes());
}

inline int64_t block_count(int64_t channels) {
  return sdk::ceil_div(channels, lanes());
}

/// Whether a Highway target has 32 vector registers; the others have 16.
constexpr bool has_many_registers(int64_t target) {
  return target == HWY_AVX3 || (target == HWY_NEON && HWY_ARCH_ARM_A64);
}

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// Part `index` of [0, total) cut into `count` parts that differ in size by one at most.
constexpr Range even_part(int64_t total, int64_t count, int64_t index) {
  return {total * index / count, total * (index + 1) / count};
}

/// Output blocks are computed in pairs. An odd one out joins the last pair.
struct Panels {
  static constexpr int64_t most_blocks = 3;

  int64_t count() const { return std::max<int64_t>(blocks / 2, 1); }
  Range operator[](int64_t i) const { return {2 * i, i + 1 == count() ? blocks : 2 * i + 2}; }
  int64_t holding(int64_t block) const { return std::min(block / 2, count() - 1); }

  int64_t blocks = 0;
};

}  // namespace tenon::bolt
