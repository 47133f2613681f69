// Depthwise tiles for the usual kernels, and a loop for any window.
#include "bolt/simd/window_rows.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "bolt/simd/runs.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bolt/simd/window_rows.cpp"
#include <hwy/foreach_target.h>

#include "bolt/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {
namespace {

/// The taps that fall in [0, size), when the first is at `start`.
HWY_INLINE Range taps_inside(const sdk::WindowAxis& axis, int64_t start, int64_t size) {
  Range taps{0, axis.kernel};
  while (taps.begin < taps.end && start + taps.begin * axis.dilation < 0) ++taps.begin;
  while (taps.begin < taps.end && start + (taps.end - 1) * axis.dilation >= size) --taps.end;
  return taps;
}

HWY_INLINE void activate_rows(const WindowRows& job) {
  if (!needs_second_pass(job.activation)) return;
  activate_runs(job.output, job.rows.size() * job.geometry->columns.output, 1, 0, job.activation);
}

/// Adds one row of taps to a tile whose inputs, but for those `inside`, are padding. Only the
/// outermost taps / 2 on each side can be.
template <int taps, int stride, int pixels>
HWY_INLINE void add_row(const float* input, Range inside, const float* weights,
                        Vector (&sums)[pixels]) {
  constexpr int span = (pixels - 1) * stride + taps;
  Vector factors[taps];
  TENON_UNROLL for (int t = 0; t < taps; ++t) factors[t] = load(weights + t * width);
  TENON_UNROLL for (int column = 0; column < span; ++column) {
    if (column < taps / 2 && column < inside.begin) continue;
    if (column >= span - taps / 2 && column >= inside.end) continue;
    const Vector value = in_register(load(input + column * width));
    TENON_UNROLL for (int t = 0; t < taps; ++t) {
      const int p = (column - t) / stride;
      if (column < t || (column - t) % stride != 0 || p >= pixels) continue;
      sums[p] = hn::MulAdd(value, factors[t], sums[p]);
    }
  }
}

/// The last tile of a row overlaps the one before it.
template <int taps, int stride, int pixels>
void convolve_unrolled(const WindowRows& shared) {
  const WindowRows job = shared;
  const auto [images, rows, columns] = *job.geometry;
  float* output = job.output;
  for (int64_t y = job.rows.begin; y < job.rows.end; ++y, output += columns.output * width) {
    const int64_t top = y * rows.stride - rows.pad_begin;
    const Range inside = taps_inside(rows, top, rows.input);
    for (int64_t next = 0; next < columns.output; next += pixels) {
      const int64_t x = std::min(next, columns.output - pixels);
      const int64_t left = x * stride - columns.pad_begin;
      Vector sums[pixels];
      TENON_UNROLL for (Vector& sum : sums) sum = load(job.bias);
      for (int64_t t = inside.begin; t < inside.end; ++t) {
        const int64_t row = (top + t * rows.dilation) & job.row_mask;
        add_row<taps, stride>(anchored(job.input + (row * columns.input + left) * width),
                              {-left, columns.input - left}, job.weights + t * taps * width, sums);
      }
      clamp_all(sums, job.activation);
      float* tile = anchored(output + x * width);
      TENON_UNROLL for (int p = 0; p < pixels; ++p) store(sums[p], tile + p * width);
    }
  }
  activate_rows(job);
}

/// Where a window lies: its first tap, and the taps that are not padding.
struct Placement {
  int64_t top;
  int64_t left;
  Range rows;
  Range columns;
};

struct Convolve {
  static HWY_INLINE Vector start(const WindowRows& job) { return load(job.bias); }

  static HWY_INLINE Vector add(const WindowRows& job, Vector sum, Vector value, int64_t tap) {
    return hn::MulAdd(value, load(job.weights + tap * width), sum);
  }

  template <int pixels>
  static HWY_INLINE void finish(const WindowRows&, const Placement&, Vector (&)[pixels]) {}
};

struct Maximum {
  static HWY_INLINE Vector start(const WindowRows&) {
    return splat(-std::numeric_limits<float>::infinity());
  }

  static HWY_INLINE Vector add(const WindowRows&, Vector most, Vector value, int64_t) {
    return math::maximum(most, value);
  }

  template <int pixels>
  static HWY_INLINE void finish(const WindowRows&, const Placement&, Vector (&)[pixels]) {}
};

template <bool counts_padding>
struct Average {
  static HWY_INLINE Vector start(const WindowRows&) { return zero(); }

  static HWY_INLINE Vector add(const WindowRows&, Vector sum, Vector value, int64_t) {
    return hn::Add(sum, value);
  }

  static HWY_INLINE int64_t padded_taps(const sdk::WindowAxis& axis, int64_t start) {
    const int64_t size = axis.pad_begin + axis.input + axis.pad_end;
    return taps_inside(axis, start + axis.pad_begin, size).size();
  }

  template <int pixels>
  static HWY_INLINE void finish(const WindowRows& job, const Placement& at,
                                Vector (&sums)[pixels]) {
    const int64_t count = counts_padding ? padded_taps(job.geometry->rows, at.top) *
                                               padded_taps(job.geometry->columns, at.left)
                                         : at.rows.size() * at.columns.size();
    const Vector factor = splat(1.0F / static_cast<float>(std::max<int64_t>(count, 1)));
    TENON_UNROLL for (Vector& sum : sums) sum = hn::Mul(sum, factor);
  }
};

/// Computes neighbouring pixels that all have the same taps inside the input.
template <class Operation, int pixels>
HWY_INLINE void slide_tile(const WindowRows& job, const Geometry& geometry, const Placement& at,
                           float* output) {
  const sdk::WindowAxis& columns = geometry.columns;
  Vector sums[pixels];
  TENON_UNROLL for (Vector& sum : sums) sum = Operation::start(job);
  for (int64_t i = at.rows.begin; i < at.rows.end; ++i) {
    const int64_t row = (at.top + i * geometry.rows.dilation) & job.row_mask;
    for (int64_t j = at.columns.begin; j < at.columns.end; ++j) {
      const float* from =
          job.input + (row * columns.input + at.left + j * columns.dilation) * width;
      TENON_UNROLL for (int p = 0; p < pixels; ++p) {
        const Vector value = load(from + p * columns.stride * width);
        sums[p] = Operation::add(job, sums[p], value, i * columns.kernel + j);
      }
    }
  }
  Operation::finish(job, at, sums);
  clamp_all(sums, job.activation);
  TENON_UNROLL for (int p = 0; p < pixels; ++p) store(sums[p], output + p * width);
}

template <class Operation>
void slide(const WindowRows& shared) {
  const WindowRows job = shared;
  const Geometry geometry = *job.geometry;
  const auto& [images, rows, columns] = geometry;
  float* output = job.output;
  for (int64_t y = job.rows.begin; y < job.rows.end; ++y, output += columns.output * width) {
    Placement at{.top = y * rows.stride - rows.pad_begin};
    at.rows = taps_inside(rows, at.top, rows.input);
    for (int64_t x = 0; x < columns.output;) {
      at.left = x * columns.stride - columns.pad_begin;
      at.columns = taps_inside(columns, at.left, columns.input);
      const auto is_inside = [&](int64_t pixels) {
        const int64_t right = at.left + (pixels - 1) * columns.stride + columns.span();
        return at.left >= 0 && right <= columns.input && x + pixels <= columns.output;
      };
      if (is_inside(8)) {
        slide_tile<Operation, 8>(job, geometry, at, output + x * width);
        x += 8;
      } else if (is_inside(3)) {
        slide_tile<Operation, 3>(job, geometry, at, output + x * width);
        x += 3;
      } else {
        slide_tile<Operation, 1>(job, geometry, at, output + x * width);
        x += 1;
      }
    }
  }
  activate_rows(job);
}

/// The tile that covers a row of `size` pixels in the least time.
template <int taps, int stride>
WindowLoop unrolled_for(int64_t size) {
  constexpr int widest = many_registers ? 14 : 8;
  constexpr std::array<std::pair<int, WindowLoop>, 4> loops = {{
      {4, convolve_unrolled<taps, stride, 4>},
      {5, convolve_unrolled<taps, stride, 5>},
      {7, convolve_unrolled<taps, stride, 7>},
      {widest, convolve_unrolled<taps, stride, widest>},
  }};
  const auto time = [&](int pixels) { return sdk::ceil_div(size, pixels) * (pixels + 3); };
  auto best = loops.front();
  for (const auto& loop : loops) {
    if (loop.first <= size && time(loop.first) <= time(best.first)) best = loop;
  }
  return best.second;
}

template <int taps>
WindowLoop unrolled_for(const sdk::WindowAxis& columns) {
  return columns.stride == 1 ? unrolled_for<taps, 1>(columns.output)
                             : unrolled_for<taps, 2>(columns.output);
}

}  // namespace

WindowLoop depthwise_loop(const Geometry& geometry) {
  if (!has_unrolled_depthwise_loop(geometry)) return slide<Convolve>;
  const sdk::WindowAxis& columns = geometry.columns;
  if (columns.kernel == 3) return unrolled_for<3>(columns);
  return columns.kernel == 5 ? unrolled_for<5>(columns) : unrolled_for<7>(columns);
}

WindowLoop pooling_loop(Pooling pooling) {
  if (pooling == Pooling::max) return slide<Maximum>;
  return pooling == Pooling::average ? slide<Average<false>> : slide<Average<true>>;
}

}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::bolt {

HWY_EXPORT(depthwise_loop);
HWY_EXPORT(pooling_loop);

bool has_unrolled_depthwise_loop(const Geometry& geometry) {
  const sdk::WindowAxis& axis = geometry.columns;
  const int64_t overhang =
      (axis.output - 1) * axis.stride + axis.kernel - axis.pad_begin - axis.input;
  return (axis.kernel == 3 || axis.kernel == 5 || axis.kernel == 7) && axis.stride <= 2 &&
         axis.dilation == 1 && axis.output >= 4 &&
         std::max(axis.pad_begin, overhang) <= axis.kernel / 2;
}

WindowLoop find_depthwise_loop(const Geometry& geometry) {
  return TENON_DISPATCH(depthwise_loop)(geometry);
}

WindowLoop find_pooling_loop(Pooling pooling) {
  return TENON_DISPATCH(pooling_loop)(pooling);
}

}  // namespace tenon::bolt
#endif
