// The innermost loops of integer products: exact int32 sums for a few rows and vectors of columns.
#pragma once

#include <cstddef>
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

/// The columns of a whole tile on the target in use.
inline int64_t panel_width() {
  return tile_vectors(vector_target()) * vector_lanes();
}
inline constexpr int64_t widest_panel = 64;

/// Memory that will be wanted soon, a row of it for each row of a strip.
struct Rows {
  const std::byte* first = nullptr;
  int64_t stride = 0;
  int64_t size = 0;
};

/// For each row r and step s, the four bytes at `input + starts[r] + offsets[s]` meet that step's
/// vectors of weights.
struct Strip {
  const uint8_t* input;
  const int32_t* starts;
  int64_t rows;
  const int32_t* offsets;
  int64_t steps;  ///< at least one
  const int32_t* weights;
  const uint8_t* bursts;  ///< their lengths, for find_burst_multiply() alone
  /// What the sums start from; it may be `sums`. Both are aligned to a vector.
  const int32_t* initial;
  int64_t initial_stride;
  int32_t* sums;  ///< in rows of panel_width()
  /// Fetched into the second-level cache, and moved on, at each step of each tile.
  const char* ahead;
  int64_t ahead_step;
  /// A tile fetches its rows of these before it starts.
  Rows wanted;
};

/// The `ahead_step` with which strips of `rows` in all fetch as many steps of `columns` weights.
inline int64_t fetching_step(int64_t rows, int64_t columns) {
  const int64_t tiles = (rows - 1) / tile_rows(vector_target()) + 1;
  return (columns * step_size + tiles - 1) / tiles;
}

using Multiply = void (*)(Strip& strip);

/// For 1 to tile_vectors() vectors, and a dot product that the processor has.
Multiply find_multiply(Dot dot, int64_t vectors);
/// For a whole panel of Dot::bytes, in the bursts of bursts.hpp. Null below AVX2.
Multiply find_burst_multiply();

}  // namespace tenon::common::integer
