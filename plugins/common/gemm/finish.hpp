// The part of an epilogue that is applied as a product is stored.
#pragma once

#include <cstdint>
#include <limits>

#include "common/expression/activation.hpp"

namespace tenon::common::gemm {

void activate_block(const Activation& activation, float* block, int64_t rows, int64_t columns,
                    int64_t stride);

/// What is done to a product before it is stored: the terms that are not null are added, and the
/// sum is clamped, all in registers. Any other activation follows while the tile is in L1.
struct Finish {
  const float* column_bias = nullptr;
  const float* row_bias = nullptr;
  const float* residual = nullptr;
  int64_t residual_stride = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  const Activation* activation = nullptr;

  bool clamps() const { return low != Finish().low || high != Finish().high; }

  /// The same, for the part of the product that starts at a row and a column.
  Finish from(int64_t row, int64_t column) const {
    Finish part = *this;
    if (column_bias != nullptr) part.column_bias += column;
    if (row_bias != nullptr) part.row_bias += row;
    if (residual != nullptr) part.residual += row * residual_stride + column;
    return part;
  }

  /// Applies `activation`, if there is one, to a block that has been stored.
  void activate(float* block, int64_t rows, int64_t columns, int64_t stride) const {
    if (activation != nullptr) activate_block(*activation, block, rows, columns, stride);
  }
};

}  // namespace tenon::common::gemm
