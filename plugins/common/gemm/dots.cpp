// A matrix product as dot products, with k across the lanes.
#include "common/gemm/tile.hpp"
#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/gemm/dots.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/finish-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {
namespace {

/// Halves the number of vectors by adding neighbouring lanes until one vector is left, whose lane i
/// is the sum of vector i.
HWY_INLINE Vector sum_each(Vector (&sums)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
  TENON_UNROLL
  for (size_t round = 1; round <= hwy::FloorLog2(lanes); ++round) {
    TENON_UNROLL
    for (int64_t i = 0; i < lanes >> round; ++i) {
      sums[i] = hn::ConcatEven(tag, sums[2 * i + 1], sums[2 * i]) +
                hn::ConcatOdd(tag, sums[2 * i + 1], sums[2 * i]);
    }
  }
#endif
  return sums[0];
}

/// The dot products of one line of k elements with `count` others, one to a lane.
HWY_INLINE Vector dots(const float* line, const float* const (&others)[lanes], int64_t count,
                       int64_t k) {
  constexpr int64_t together = std::min<int64_t>(lanes, 4);
  const int64_t whole = k / lanes * lanes;
  Vector sums[lanes];
  TENON_UNROLL
  for (int64_t first = 0; first < lanes; first += together) {
    TENON_UNROLL
    for (int64_t i = first; i < first + together; ++i) sums[i] = hn::Zero(tag);
    if (first >= count) continue;
    for (int64_t at = 0; at < whole; at += lanes) {
      const Vector part = hn::LoadU(tag, line + at);
      TENON_UNROLL
      for (int64_t i = first; i < first + together; ++i) {
        sums[i] = hn::MulAdd(part, hn::LoadU(tag, others[i] + at), sums[i]);
      }
    }
    if (whole == k) continue;
    const Vector part = load_first(line + whole, k - whole);
    TENON_UNROLL
    for (int64_t i = first; i < first + together; ++i) {
      sums[i] = hn::MulAdd(part, load_first(others[i] + whole, k - whole), sums[i]);
    }
  }
  return sum_each(sums);
}

void dot_along_rows(const PanelProduct& product) {
  for (int64_t column = 0; column < product.n; column += lanes) {
    const int64_t count = std::min(lanes, product.n - column);
    const float* columns[lanes];
    for (int64_t i = 0; i < lanes; ++i) {
      columns[i] = product.b + (column + std::min(i, count - 1)) * product.b_stride;
    }
    for (int64_t row = 0; row < product.m; ++row) {
      const Vector sums =
          dots(product.a.data + product.a.row_offset(row), columns, count, product.k);
      store_first(finished(sums, product.finish, row, column, count),
                  product.c + row * product.c_stride + column, count);
    }
  }
}

void dot_along_columns(const PanelProduct& product) {
  for (int64_t row = 0; row < product.m; row += lanes) {
    const int64_t count = std::min(lanes, product.m - row);
    const float* rows[lanes];
    for (int64_t i = 0; i < lanes; ++i) {
      rows[i] = product.a.data + product.a.row_offset(row + std::min(i, count - 1));
    }
    for (int64_t column = 0; column < product.n; ++column) {
      HWY_ALIGN float sums[lanes];
      hn::Store(dots(product.b + column * product.b_stride, rows, count, product.k), tag, sums);
      for (int64_t i = 0; i < count; ++i) {
        const Vector sum = finished(hn::Set(tag, sums[i]), product.finish, row + i, column, 1);
        product.c[(row + i) * product.c_stride + column] = hn::GetLane(sum);
      }
    }
  }
}

}  // namespace

void multiply_dots(const PanelProduct& product) {
  if (product.n < 3 && product.m > product.n) return dot_along_columns(product);
  dot_along_rows(product);
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common::gemm {

HWY_EXPORT(multiply_dots);

void multiply_by_dots(const PanelProduct& product) {
  TENON_DISPATCH(multiply_dots)(product);
  product.finish.activate(product.c, product.m, product.n, product.c_stride);
}

}  // namespace tenon::common::gemm
#endif
