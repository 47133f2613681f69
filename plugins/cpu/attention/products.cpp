// The tiles for a block's scores and for its values.
#include "cpu/attention/products.hpp"

#include <tenon/sdk/tensor.hpp>

#include <utility>

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attention/products.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::attention::HWY_NAMESPACE {
namespace {

using namespace common::gemm::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

/// A tile's rows divide a vector, so operands that are padded to vectors need no lower tiles.
constexpr int64_t height = std::min(lanes, 2 * tile_vectors);
/// Its sums take three quarters of the registers.
constexpr int64_t most_vectors = lanes < 4 ? 4 : 6 * tile_vectors / height;

HWY_INLINE void fetch_rows(UpcomingRows& rows, int64_t most) {
  for (int64_t i = 0; i < most && rows.count > 0; ++i, --rows.count, rows.first += rows.stride) {
    for (int64_t j = 0; j < rows.length; j += line_floats) __builtin_prefetch(rows.first + j, 0, 2);
  }
}

/// The product of `depth` elements from each row, which lie `Spacing` apart, and a dense panel.
template <int64_t Spacing, int64_t Vectors>
HWY_INLINE void sum_steps(const float* const (&rows)[height], const float* panel, int64_t depth,
                          Tile<height, Vectors>& tile) {
  tile.clear();
  int64_t offset = 0;
  for (; offset != (depth & -turn_steps) * Spacing; offset += turn_steps * Spacing) {
    if (Spacing == 1) hide_origin(offset);
    TENON_UNROLL
    for (int64_t step = 0; step < turn_steps; ++step, panel += Vectors * lanes) {
      tile.template step<Floats>(rows, offset + step * Spacing, panel);
    }
  }
  for (; offset != depth * Spacing; offset += Spacing, panel += Vectors * lanes) {
    tile.template step<Floats>(rows, offset, panel);
  }
}

/// Past the last of `count` keys, that key is scored again.
template <int64_t Vectors>
HWY_NOINLINE void score_tile(const float* keys, int64_t count, const float* queries, int64_t size,
                             float* scores) {
  const int64_t stride = (size + lanes - 1) & -lanes;
  const float* rows[height];
  TENON_UNROLL
  for (int64_t i = 0; i < height; ++i) {
    rows[i] = keys;
    keys += i + 1 < count ? stride : 0;
  }
  Tile<height, Vectors> tile;
  sum_steps<1>(rows, queries, size, tile);
  tile.store(scores, Vectors * lanes);
}

template <int64_t Vectors>
void score_in_tiles(const float* keys, const float* queries, int64_t size, const ScoreBlock& block,
                    UpcomingRows upcoming) {
  const int64_t stride = sdk::round_up(size, lanes);
  const int64_t pace = sdk::ceil_div(upcoming.count * height, block.keys);
  for (int64_t key = 0; key < block.keys; key += height) {
    fetch_rows(upcoming, pace);
    score_tile<Vectors>(keys + key * stride, block.keys - key, queries, size,
                        block.scores + key * Vectors * lanes);
  }
}

template <int64_t Vectors>
HWY_NOINLINE void add_in_tiles(const float* values, int64_t panel_stride, const ScoreBlock& block,
                               const RunningSoftmax& softmax, UpcomingRows upcoming) {
  const int64_t pace = sdk::ceil_div(upcoming.count * height, softmax.value_size);
  for (int64_t row = 0; row < softmax.value_size; row += height) {
    fetch_rows(upcoming, pace);
    const float* first = values + row / lanes * panel_stride + row % lanes;
    const float* rows[height];
    TENON_UNROLL
    for (int64_t i = 0; i < height; ++i) rows[i] = first + i;
    Tile<height, Vectors> tile;
    sum_steps<lanes>(rows, block.scores, block.keys, tile);
    float* sums = softmax.sums + row * Vectors * lanes;
    TENON_UNROLL
    for (int64_t j = 0; j < Vectors; ++j) {
      const Vector shrink = hn::Load(tag, softmax.shrinks + j * lanes);
      TENON_UNROLL
      for (int64_t i = 0; i < height; ++i) {
        add_product(shrink, hn::Load(tag, sums + (i * Vectors + j) * lanes), tile.sums[i][j]);
      }
    }
    tile.store(sums, Vectors * lanes);
  }
}

template <class Widths>
struct Products;

template <int64_t... Fewer>
struct Products<std::integer_sequence<int64_t, Fewer...>> {
  static constexpr decltype(&score_keys) score[] = {score_in_tiles<Fewer + 1>...};
  static constexpr decltype(&add_values) add[] = {add_in_tiles<Fewer + 1>...};
};

using ByWidth = Products<std::make_integer_sequence<int64_t, most_vectors>>;

}  // namespace

int64_t queries_in_tile() {
  return most_vectors * lanes;
}

void score_panel(const float* keys, const float* queries, int64_t size, const ScoreBlock& block,
                 UpcomingRows upcoming) {
  ByWidth::score[block.width / lanes - 1](keys, queries, size, block, upcoming);
}

void add_to_panel(const float* values, int64_t panel_stride, const ScoreBlock& block,
                  const RunningSoftmax& softmax, UpcomingRows upcoming) {
  if (softmax.value_size == 0) return;
  ByWidth::add[block.width / lanes - 1](values, panel_stride, block, softmax, upcoming);
}

}  // namespace tenon::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::attention {

HWY_EXPORT(queries_in_tile);
HWY_EXPORT(score_panel);
HWY_EXPORT(add_to_panel);

int64_t panel_queries() {
  return TENON_DISPATCH(queries_in_tile)();
}

void score_keys(const float* keys, const float* queries, int64_t size, const ScoreBlock& block,
                UpcomingRows upcoming) {
  TENON_DISPATCH(score_panel)(keys, queries, size, block, upcoming);
}

void add_values(const float* values, int64_t panel_stride, const ScoreBlock& block,
                const RunningSoftmax& softmax, UpcomingRows upcoming) {
  TENON_DISPATCH(add_to_panel)(values, panel_stride, block, softmax, upcoming);
}

}  // namespace tenon::cpu::attention
#endif
