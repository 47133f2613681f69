// Lays a matrix out in the panels that the tiles read.
#pragma once

#include <cstdint>

#include "common/gemm/tile.hpp"

namespace tenon::common::gemm {

struct StridedMatrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  /// The part that starts at a row and a column.
  StridedMatrix from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

/// `columns` rounded up to whole vectors.
int64_t padded_columns(int64_t columns);

/// Copies b[k, n] to panel[k, padded_columns(n)], which is padded with zeros.
void pack_panel(const StridedMatrix& b, int64_t k, int64_t n, float* panel);

/// Packs b[k, n] into k * padded_columns(n) floats: a panel for each `width` columns, so that the
/// one for `column` starts at column * k.
void pack_panels(const StridedMatrix& b, int64_t k, int64_t n, int64_t width, float* panels);

/// target[rows, columns] = finish(the transpose of source[columns, rows]), with no column bias.
void store_transposed(const float* source, int64_t source_stride, int64_t rows, int64_t columns,
                      const Finish& finish, float* target, int64_t target_stride);

}  // namespace tenon::common::gemm
