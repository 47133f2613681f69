// Products in bfloat16, summed in float32.
//
// Two neighbouring terms of a sum share one 32-bit word, the first in its low half. A matrix of
// such pairs is stored, packed and blocked exactly as one of floats with half the depth, and only
// the multiplication in a tile differs.
#pragma once

#include <cstdint>

#include "common/gemm/tile.hpp"

namespace tenon::common::gemm {

constexpr int64_t pair_count(int64_t terms) {
  return (terms + 1) / 2;
}

/// A product's time with pairs, as a share of its time with floats, where arithmetic bounds both.
double pair_time_share();

/// Rounds each row of source[rows, terms] to one of pairs[rows, pair_count(terms)].
void pair_along_rows(const float* source, int64_t rows, int64_t terms, float* pairs);

/// Rounds each column of source[terms, columns] to one of pairs[pair_count(terms), columns].
void pair_down_columns(const float* source, int64_t terms, int64_t columns, float* pairs);

/// What multiply_panel does for pairs.
void multiply_pair_panel(const PanelProduct& product);

}  // namespace tenon::common::gemm
