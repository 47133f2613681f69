// The transforms at the points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity, as far as each size needs.
#include "bolt/simd/winograd_tiles.hpp"

#include "bolt/simd/runs.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bolt/simd/winograd_tiles.cpp"
#include <hwy/foreach_target.h>

#include "bolt/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {
namespace {

/// a * factor + b
HWY_INLINE Vector scaled_add(Vector a, float factor, Vector b) {
  return hn::MulAdd(a, splat(factor), b);
}

// Row p of an input transform holds the coefficients of the product of (x - q) over the finite
// points q other than p. Row i of an output transform holds the points' i-th powers.

HWY_INLINE void spread_line(const Vector (&x)[4], Vector (&y)[4]) {
  y[0] = hn::Sub(x[2], x[0]);
  y[1] = hn::Add(x[2], x[1]);
  y[2] = hn::Sub(x[2], x[1]);
  y[3] = hn::Sub(x[3], x[1]);
}

HWY_INLINE void spread_line(const Vector (&x)[6], Vector (&y)[6]) {
  const Vector even_at_1 = scaled_add(x[2], -4, x[4]);
  const Vector odd_at_1 = scaled_add(x[1], -4, x[3]);
  const Vector even_at_2 = hn::Sub(x[4], x[2]);
  const Vector odd_at_2 = hn::Sub(x[3], x[1]);
  y[0] = scaled_add(hn::Sub(x[0], x[2]), 4, even_at_2);
  y[1] = hn::Add(even_at_1, odd_at_1);
  y[2] = hn::Sub(even_at_1, odd_at_1);
  y[3] = scaled_add(odd_at_2, 2, even_at_2);
  y[4] = scaled_add(odd_at_2, -2, even_at_2);
  y[5] = scaled_add(odd_at_2, -4, hn::Sub(x[5], x[3]));
}

HWY_INLINE void spread_line(const Vector (&x)[8], Vector (&y)[8]) {
  y[0] = scaled_add(hn::Sub(x[2], x[4]), 5.25F, hn::Sub(x[6], x[0]));
  y[7] = scaled_add(hn::Sub(x[3], x[5]), 5.25F, hn::Sub(x[7], x[1]));
  const auto mirror = [&](int row, float point, float low, float middle) HWY_ATTR {
    const Vector even = scaled_add(x[2], low, scaled_add(x[4], middle, x[6]));
    const Vector odd = scaled_add(x[1], low, scaled_add(x[3], middle, x[5]));
    y[row] = scaled_add(odd, point, even);
    y[row + 1] = scaled_add(odd, -point, even);
  };
  mirror(1, 1, 1, -4.25F);
  mirror(3, 2, 0.25F, -1.25F);
  mirror(5, 0.5F, 4, -5);
}

template <int size>
HWY_INLINE void collect_line(const Vector (&x)[size + 2], Vector (&y)[size]) {
  constexpr float points[] = {1, 2, 0.5F};
  TENON_UNROLL for (int pair = 0; pair < size / 2; ++pair) {
    const Vector even = hn::Add(x[2 * pair + 1], x[2 * pair + 2]);
    const Vector odd = hn::Sub(x[2 * pair + 1], x[2 * pair + 2]);
    float power = 1;
    TENON_UNROLL for (int i = 0; i < size; ++i) {
      const Vector term = i % 2 == 0 ? even : odd;
      y[i] = pair == 0 ? term : scaled_add(term, power, y[i]);
      power *= points[pair];
    }
  }
  y[0] = hn::Add(y[0], x[0]);
  y[size - 1] = hn::Add(y[size - 1], x[size + 1]);
}

/// Steps through tiles, in the image and in their transformed layout.
class TileCursor {
 public:
  TileCursor(const TileGrid& grid, int64_t tile, const TileLayout& layout)
      : image(tile / (grid.down * grid.across)),
        top(tile / grid.across % grid.down * grid.size.rows),
        left(tile % grid.across * grid.size.columns),
        grid_(grid),
        layout_(layout) {}

  int64_t offset() const { return bundle_offset_ + in_bundle_ * width; }

  void advance() {
    if (++in_bundle_ == layout_.bundle_size) {
      in_bundle_ = 0;
      bundle_offset_ += layout_.bundle_stride;
    }
    if ((left += grid_.size.columns) < grid_.geometry.columns.output) return;
    left = 0;
    if ((top += grid_.size.rows) < grid_.geometry.rows.output) return;
    top = 0;
    ++image;
  }

  int64_t image;
  int64_t top;
  int64_t left;

 private:
  const TileGrid& grid_;
  TileLayout layout_;
  int64_t bundle_offset_ = 0;
  int64_t in_bundle_ = 0;
};

/// Transforms each row of the patch at (top, left), and leaves the result transposed.
template <int height, int span>
HWY_INLINE void spread_rows(const float* plane, const Geometry& geometry, int64_t top, int64_t left,
                            Vector (&columns)[span][height]) {
  const int64_t row_size = geometry.columns.input;
  const bool whole = left >= 0 && left + span <= row_size;
  for (int i = 0; i < height; ++i) {
    Vector line[span];
    Vector spread[span];
    const float* from = anchored(plane + ((top + i) * row_size + left) * width);
    if (top + i < 0 || top + i >= geometry.rows.input) {
      TENON_UNROLL for (Vector& value : line) value = zero();
    } else if (whole) {
      TENON_UNROLL for (int j = 0; j < span; ++j) line[j] = load(from + j * width);
    } else {
      TENON_UNROLL for (int j = 0; j < span; ++j) {
        line[j] = left + j >= 0 && left + j < row_size ? load(from + j * width) : zero();
      }
    }
    // What the tile after the next adds to this row.
    TENON_UNROLL for (int j = 0; j < span - 2; ++j) prefetch(from, (2 * span - 2 + j) * width);
    spread_line(line, spread);
    TENON_UNROLL for (int j = 0; j < span; ++j) columns[j][i] = spread[j];
  }
}

template <int tile_rows, int tile_columns>
void spread_tiles(const InputTransform& shared) {
  constexpr int height = tile_rows + 2;
  constexpr int span = tile_columns + 2;
  const InputTransform job = shared;
  const Geometry geometry = job.grid->geometry;
  TileCursor at(*job.grid, job.tiles.begin, job.layout);
  for (int64_t tile = job.tiles.begin; tile < job.tiles.end; ++tile, at.advance()) {
    Vector columns[span][height];
    spread_rows(job.input + at.image * job.image_stride, geometry, at.top - geometry.rows.pad_begin,
                at.left - geometry.columns.pad_begin, columns);
    float* to = job.transformed + at.offset();
    for (int j = 0; j < span; ++j, to += job.layout.column_stride) {
      Vector spread[height];
      spread_line(columns[j], spread);
      TENON_UNROLL for (int i = 0; i < height; ++i) {
        float* place = anchored(to + i * job.layout.row_stride);
        store(spread[i], place);
        prefetch_near(place, width);
      }
    }
  }
  if (job.layout.bundle_stride == 0) return;
  // Whole bundles are multiplied, and stale memory could hold subnormal numbers, which are slow.
  for (int64_t count = job.tiles.size(); count % job.layout.bundle_size != 0;
       ++count, at.advance()) {
    for (int i = 0; i < height * span; ++i) {
      store(zero(), job.transformed + at.offset() + i * job.layout.column_stride);
    }
  }
}

/// Finishes one row of a tile, of which `count` pixels lie in the image.
template <int size>
HWY_INLINE void store_line(const OutputTransform& job, Vector (&line)[size], int64_t offset,
                           int64_t count) {
  if (job.addend != nullptr) {
    const float* addend = anchored(job.addend + offset);
    TENON_UNROLL for (int j = 0; j < size; ++j) {
      if (j < count) line[j] = hn::Add(line[j], load(addend + j * width));
      prefetch(addend, (2 * size + j) * width);
    }
  }
  clamp_all(line, job.activation);
  float* output = anchored(job.output + offset);
  TENON_UNROLL for (int j = 0; j < size; ++j) {
    if (j < count) store(line[j], output + j * width);
    prefetch(output, (2 * size + j) * width);
  }
}

template <int tile_rows, int size>
void collect_tiles(const OutputTransform& shared) {
  constexpr int span = size + 2;
  const OutputTransform job = shared;
  const int64_t height = job.grid->geometry.rows.output;
  const int64_t row_size = job.grid->geometry.columns.output;
  TileCursor at(*job.grid, job.tiles.begin, job.layout);
  for (int64_t tile = job.tiles.begin; tile < job.tiles.end; ++tile, at.advance()) {
    Vector rows[tile_rows][span];
    const float* from = job.transformed + at.offset();
    for (int j = 0; j < span; ++j, from += job.layout.column_stride) {
      Vector line[tile_rows + 2];
      Vector collected[tile_rows];
      TENON_UNROLL for (int i = 0; i < tile_rows + 2; ++i) line[i] =
          load(from + i * job.layout.row_stride);
      // Every power of the point 1 is 1, so what is added at (1, 1) reaches each output once.
      if (j == 1) line[1] = hn::Add(line[1], load(job.bias));
      collect_line<tile_rows>(line, collected);
      TENON_UNROLL for (int i = 0; i < tile_rows; ++i) rows[i][j] = collected[i];
    }
    const int64_t down = std::min<int64_t>(tile_rows, height - at.top);
    const int64_t across = std::min<int64_t>(size, row_size - at.left);
    const int64_t corner = at.image * job.image_stride + (at.top * row_size + at.left) * width;
    for (int64_t i = 0; i < down; ++i) {
      Vector line[size];
      collect_line<size>(rows[i], line);
      store_line(job, line, corner + i * row_size * width, across);
    }
    if (needs_second_pass(job.activation)) {
      activate_runs(job.output + corner, across, down, row_size * width, job.activation);
    }
  }
}

constexpr int bundle = lean_bundle(many_registers);

/// Three taps as a polynomial, at point number `index` of F(4, 3).
template <int index>
HWY_INLINE Vector evaluate(Vector low, Vector middle, Vector high) {
  // Horner's rule at 2 and -2 needs a single constant, and registers are short.
  const Vector two = splat(2);
  if constexpr (index == 0) return low;
  if constexpr (index == 1) return hn::Add(hn::Add(low, high), middle);
  if constexpr (index == 2) return hn::Sub(hn::Add(low, high), middle);
  if constexpr (index == 3) return hn::MulAdd(hn::MulAdd(high, two, middle), two, low);
  if constexpr (index == 4) return hn::MulAdd(hn::MulSub(high, two, middle), two, low);
  return high;
}

template <int column>
HWY_INLINE void add_position(const Vector (&taps)[3], const float* input,
                             Vector (&sums)[6 * bundle]) {
  const Vector weight = evaluate<column>(taps[0], taps[1], taps[2]);
  TENON_UNROLL for (int i = column * bundle; i < (column + 1) * bundle; ++i) {
    sums[i] = hn::MulAdd(splat(input[i * width]), weight, sums[i]);
  }
}

template <int row>
HWY_NOINLINE void multiply_lean_row(const LeanProduct& product) {
  constexpr int64_t row_floats = 6 * bundle * width;
  Vector sums[6 * bundle];
  TENON_UNROLL for (Vector& sum : sums) sum = zero();
  const float* weights = product.weights;
  const float* block = product.input + row * row_floats;
  const auto step = static_cast<uintptr_t>(sdk::ceil_div(product.later_bytes, 12 * product.depth));
  uintptr_t later = product.later + row * product.later_bytes / 6;
  for (int64_t left = product.depth; left > 0; left -= width, block += 6 * row_floats) {
    const float* const end = block + std::min(left, width);
    for (const float* input = block; input != end; ++input, weights += 9 * width) {
      Vector taps[3];
      TENON_UNROLL for (int j = 0; j < 3; ++j) {
        taps[j] = evaluate<row>(load(weights + j * width), load(weights + (3 + j) * width),
                                load(weights + (6 + j) * width));
      }
      add_position<0>(taps, input, sums);
      add_position<1>(taps, input, sums);
      add_position<2>(taps, input, sums);
      prefetch(later);
      add_position<3>(taps, input, sums);
      add_position<4>(taps, input, sums);
      add_position<5>(taps, input, sums);
      prefetch(later + step);
      later += 2 * step;
    }
  }
  // Each point's Lagrange denominator, which stored weights have already been divided by.
  constexpr float denominators[] = {4, -6, -6, 24, 24, 1};
  float* output = product.output + row * row_floats;
  const bool accumulates = product.accumulates;
  TENON_UNROLL for (int i = 0; i < 6 * bundle; ++i) {
    const Vector before = accumulates ? load(output + i * width) : zero();
    const float factor = 1 / (denominators[row] * denominators[i / bundle]);
    store(scaled_add(sums[i], factor, before), output + i * width);
  }
}

}  // namespace

void spread_input(const InputTransform& job) {
  const TileSize size = job.grid->size;
  if (size.rows == 2) return size.columns == 2 ? spread_tiles<2, 2>(job) : spread_tiles<2, 4>(job);
  return size.rows == 4 ? spread_tiles<4, 4>(job) : spread_tiles<6, 6>(job);
}

void collect_output(const OutputTransform& job) {
  const TileSize size = job.grid->size;
  if (size.rows == 2)
    return size.columns == 2 ? collect_tiles<2, 2>(job) : collect_tiles<2, 4>(job);
  return size.rows == 4 ? collect_tiles<4, 4>(job) : collect_tiles<6, 6>(job);
}

void multiply_lean_rows(const LeanProduct& product) {
  multiply_lean_row<0>(product);
  multiply_lean_row<1>(product);
  multiply_lean_row<2>(product);
  multiply_lean_row<3>(product);
  multiply_lean_row<4>(product);
  multiply_lean_row<5>(product);
}

}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::bolt {

HWY_EXPORT(spread_input);
HWY_EXPORT(collect_output);
HWY_EXPORT(multiply_lean_rows);

void transform_input(const InputTransform& job) {
  TENON_DISPATCH(spread_input)(job);
}

void transform_output(const OutputTransform& job) {
  TENON_DISPATCH(collect_output)(job);
}

void multiply_lean(const LeanProduct& product) {
  TENON_DISPATCH(multiply_lean_rows)(product);
}

}  // namespace tenon::bolt
#endif
