// The innermost loops of integer products: exact int32 sums for a few rows and vectors of columns.
#pragma once

#include <cstdint>

#include "common/integer/dot.hpp"
#include "common/isa.hpp"

namespace tenon::common::integer {

/// The sums that stay in registers.
constexpr int64_t tile_rows(int64_t target) {
  return target == HWY_AVX3 ? 6 : 5;
}
constexpr int64_t tile_vectors(int64_t target) {
  return target == HWY_AVX3 ? 4 : 2;
}

/// The sums that wait in the first-level cache to be written: whole tiles on every target.
inline constexpr int64_t strip_rows = 30;
inline constexpr int64_t sums_stride = 64;

/// For each row r and step s, the four bytes at `input + starts[r] + offsets[s]` meet that step's
/// vectors of weights.
struct Strip {
  const uint8_t* input;
  const int32_t* starts;
  int64_t rows;
  const int32_t* offsets;
  int64_t steps;  ///< at least one
  const int32_t* weights;
  /// What the sums start from; it may be `sums`. Both are aligned to a vector.
  const int32_t* initial;
  int64_t initial_stride;
  int32_t* sums;
  /// Fetched into the second-level cache, and moved on, at each step of each tile.
  const char* ahead;
  int64_t ahead_step;
};

using Multiply = void (*)(Strip& strip);

/// For 1 to tile_vectors() vectors, and a dot product that the processor has.
Multiply find_multiply(Dot dot, int64_t vectors);

}  // namespace tenon::common::integer
