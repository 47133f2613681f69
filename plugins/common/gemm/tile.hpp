// The innermost matrix product: rows of A times one panel of B, in tiles that fit the registers.
#pragma once

#include <cstdint>

#include "common/gemm/finish.hpp"

namespace tenon::common::gemm {

/// The rows of a full tile.
constexpr int64_t tile_rows = 6;

/// The columns of a full tile, and so of a panel of B.
int64_t panel_width();

/// With 32 registers there is also a taller, narrower tile, which reads a quarter less of B from
/// the L2 cache. It takes dense panels of tall_panel_width() against rows of adjacent elements.
constexpr int64_t tall_tile_rows = 8;

/// Just panel_width() where there is no such tile.
int64_t tall_panel_width();

/// The longest run of k that a tile sums without storing.
constexpr int64_t most_depth = 768;

/// 0, 1, 2 and so on up to most_depth: the column offsets of a row whose elements are adjacent.
const int64_t* adjacent_offsets();

/// A matrix that is read an element at a time, so that it can lie anywhere: (i, j) is at
/// data[row_offset(i) + column_offsets[j]]. The windows of a convolution are such a matrix.
struct GatheredMatrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  const int64_t* row_offsets = nullptr;  ///< used in place of the stride unless null
  const int64_t* column_offsets = nullptr;

  int64_t row_offset(int64_t i) const {
    return row_offsets == nullptr ? i * row_stride : row_offsets[i];
  }
};

/// c[m, n] = finish(a[m, k] * b[k, n]), where n is at most panel_width().
struct PanelProduct {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  GatheredMatrix a;
  const float* b = nullptr;  ///< its rows are read in whole vectors
  int64_t b_stride = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  bool accumulate = false;  ///< whether what c holds is added
  Finish finish;
  /// Memory that the caller needs next. It is fetched at an even pace behind the arithmetic.
  const float* upcoming = nullptr;
  int64_t upcoming_count = 0;
  bool holds_pairs = false;  ///< see pairs.hpp; not for dot products
};

void multiply_panel(const PanelProduct& product);

/// The same product for any n, as dot products: b is given as [n, k], the elements of a row of `a`
/// are adjacent, and nothing accumulates. It fills the vectors however small n is.
void multiply_by_dots(const PanelProduct& product);

}  // namespace tenon::common::gemm
