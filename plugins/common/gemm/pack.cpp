// Copies and transposes matrices, a vector at a time.
#include "common/gemm/pack.hpp"

#include <tenon/sdk/tensor.hpp>

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/gemm/pack.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/lanes-inl.hpp"
#include "common/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {
namespace {

/// Transposes `rows` rows of `columns` elements, taking zeros for the rest of the square.
HWY_INLINE void load_transposed(const float* source, int64_t stride, int64_t rows, int64_t columns,
                                Vector (&square)[lanes]) {
  TENON_UNROLL
  for (int64_t i = 0; i < lanes; ++i) {
    square[i] = i < rows ? load_first(source + i * stride, columns) : hn::Zero(tag);
  }
  math::transpose_square(tag, square);
}

HWY_INLINE void store_square(const float* source, int64_t source_stride, int64_t rows,
                             int64_t columns, const Finish& finish, float* target,
                             int64_t target_stride) {
  Vector square[lanes];
  load_transposed(source, source_stride, columns, rows, square);
  if (finish.row_bias != nullptr) {
    TENON_UNROLL
    for (int64_t i = 0; i < lanes; ++i) {
      if (i < rows) square[i] += hn::Set(tag, finish.row_bias[i]);
    }
  }
  // The rows below are prefetched, since they are too many for the processor to foresee.
  if (const float* residual = finish.residual) {
    TENON_UNROLL
    for (int64_t i = 0; i < lanes; ++i, residual += finish.residual_stride) {
      if (i >= rows) break;
      __builtin_prefetch(residual + lanes * finish.residual_stride, 0, 2);
      square[i] += load_first(residual, columns);
    }
  }
  TENON_UNROLL
  for (int64_t i = 0; i < lanes; ++i, target += target_stride) {
    if (i >= rows) break;
    __builtin_prefetch(target + lanes * target_stride, 0, 2);
    store_first(clamp(square[i], finish.low, finish.high), target, columns);
  }
}

void pack_rows(const StridedMatrix& b, int64_t k, int64_t n, float* panel) {
  // The processor's own prefetchers do not follow long strides.
  constexpr int64_t rows_ahead = 8;
  const int64_t whole = n / lanes * lanes;
  const int64_t stride = b.row_stride;
  const float* source = b.data;
  for (int64_t row = 0; row < k; ++row, source += stride) {
    for (int64_t column = 0; column < whole; column += lanes, panel += lanes) {
      __builtin_prefetch(source + rows_ahead * stride + column, 0, 2);
      hn::StoreU(hn::LoadU(tag, source + column), tag, panel);
    }
    if (whole == n) continue;
    hn::StoreU(load_first(source + whole, n - whole), tag, panel);
    panel += lanes;
  }
}

void pack_columns(const StridedMatrix& b, int64_t k, int64_t n, float* panel) {
  const int64_t width = sdk::round_up(n, lanes);
  for (int64_t column = 0; column < n; column += lanes) {
    for (int64_t row = 0; row < k; row += lanes) {
      const int64_t rows = std::min(lanes, k - row);
      Vector square[lanes];
      load_transposed(b.from(row, column).data, b.column_stride, n - column, rows, square);
      TENON_UNROLL
      for (int64_t i = 0; i < lanes; ++i) {
        if (i < rows) hn::StoreU(square[i], tag, panel + (row + i) * width + column);
      }
    }
  }
}

void pack_elements(const StridedMatrix& b, int64_t k, int64_t n, float* panel) {
  const int64_t width = sdk::round_up(n, lanes);
  for (int64_t row = 0; row < k; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      panel[row * width + column] = column < n ? *b.from(row, column).data : 0.0F;
    }
  }
}

}  // namespace

void pack(const StridedMatrix& b, int64_t k, int64_t n, float* panel) {
  if (b.column_stride == 1) return pack_rows(b, k, n, panel);
  if (b.row_stride == 1) return pack_columns(b, k, n, panel);
  pack_elements(b, k, n, panel);
}

void transpose_and_finish(const float* source, int64_t source_stride, int64_t rows, int64_t columns,
                          const Finish& finish, float* target, int64_t target_stride) {
  for (int64_t row = 0; row < rows; row += lanes) {
    const int64_t height = std::min(lanes, rows - row);
    for (int64_t column = 0; column < columns; column += lanes) {
      const int64_t count = std::min(lanes, columns - column);
      const float* from = source + column * source_stride + row;
      float* to = target + row * target_stride + column;
      const Finish part = finish.from(row, column);
      // With its sizes known, a whole square needs no masks and no tests.
      if (height == lanes && count == lanes) {
        store_square(from, source_stride, lanes, lanes, part, to, target_stride);
      } else {
        store_square(from, source_stride, height, count, part, to, target_stride);
      }
    }
    finish.activate(target + row * target_stride, height, columns, target_stride);
  }
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common::gemm {

HWY_EXPORT(pack);
HWY_EXPORT(transpose_and_finish);

int64_t padded_columns(int64_t columns) {
  const int64_t lanes = vector_lanes();
  return (columns + lanes - 1) & -lanes;
}

void pack_panel(const StridedMatrix& b, int64_t k, int64_t n, float* panel) {
  TENON_DISPATCH(pack)(b, k, n, panel);
}

void pack_panels(const StridedMatrix& b, int64_t k, int64_t n, int64_t width, float* panels) {
  for (int64_t column = 0; column < n; column += width) {
    pack_panel(b.from(0, column), k, std::min(width, n - column), panels + column * k);
  }
}

void store_transposed(const float* source, int64_t source_stride, int64_t rows, int64_t columns,
                      const Finish& finish, float* target, int64_t target_stride) {
  const auto& function = TENON_DISPATCH(transpose_and_finish);
  function(source, source_stride, rows, columns, finish, target, target_stride);
}

}  // namespace tenon::common::gemm
#endif
