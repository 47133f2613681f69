// Cuts the product with a panel into register tiles, each with its prefetches and its finish.
#if defined(TENON_GEMM_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_GEMM_TILE_INL
#undef TENON_GEMM_TILE_INL
#else
#define TENON_GEMM_TILE_INL
#endif

#include <tenon/sdk/tensor.hpp>

#include "common/gemm/finish-inl.hpp"
#include "common/gemm/sums-inl.hpp"
#include "common/gemm/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {

/// Walks through PanelProduct::upcoming so evenly that it ends with the last tile: a fetch from
/// memory holds one of the few buffers through which the present panel comes from the L2 cache.
/// Where a turn must fetch several lines it takes both halves at once, since memory delivers two
/// streams faster than one.
class Prefetcher {
 public:
  /// With nothing upcoming it stays on the present panel, which is cheaper than a test in each
  /// turn.
  HWY_INLINE Prefetcher(const PanelProduct& product, int64_t turns)
      : next_(reinterpret_cast<const char*>(product.b)) {
    if (product.upcoming_count == 0 || turns == 0) return;
    next_ = reinterpret_cast<const char*>(product.upcoming);
    const int64_t bytes = product.upcoming_count * int64_t{sizeof(float)};
    stride_ = sdk::ceil_div(bytes, turns);
    if (stride_ <= line_bytes) return;
    half_ = bytes / 2;
    pairs_ = sdk::ceil_div(half_, turns * line_bytes);
    stride_ = sdk::ceil_div(half_, turns * pairs_);
  }

  /// Whether one fetch in each turn is enough.
  bool is_light() const { return pairs_ == 0; }

  template <bool KnownLight>
  HWY_INLINE void advance() {
    fetch();
    if (KnownLight || HWY_LIKELY(is_light())) return;
    for (int64_t left = pairs_;; fetch()) {
      __builtin_prefetch(next_ + half_ - stride_, 0, 2);
      if (--left == 0) return;
    }
  }

 private:
  static constexpr int64_t line_bytes = line_floats * sizeof(float);

  HWY_INLINE void fetch() {
    __builtin_prefetch(next_, 0, 2);
    next_ += stride_;
  }

  const char* next_;
  int64_t stride_ = 0;  ///< at most a line
  int64_t pairs_ = 0;   ///< of fetches in a turn
  int64_t half_ = 0;
};

/// Stores sums that do not fill their last vector.
HWY_NOINLINE inline void store_ragged(const PanelProduct& product, int64_t first_row, int64_t rows,
                                      const float* sums) {
  for (int64_t row = first_row; row < first_row + rows; ++row) {
    float* target = product.c + row * product.c_stride;
    for (int64_t column = 0; column < product.n; column += lanes, sums += lanes) {
      const int64_t count = std::min(lanes, product.n - column);
      Vector sum = hn::Load(tag, sums);
      if (product.accumulate) sum += load_first(target + column, count);
      store_first(finished(sum, product.finish, row, column, count), target + column, count);
    }
  }
}

template <int64_t Rows, int64_t Vectors>
HWY_INLINE void finish_tile(Tile<Rows, Vectors>& tile, const PanelProduct& product, int64_t row) {
  if (product.n != Vectors * lanes) {
    HWY_ALIGN float spilled[Rows * Vectors * lanes];
    tile.store(spilled, Vectors * lanes);
    return store_ragged(product, row, Rows, spilled);
  }
  const Finish& terms = product.finish;
  float* target = product.c + row * product.c_stride;
  if (product.accumulate) tile.add_matrix(target, product.c_stride);
  if (terms.column_bias != nullptr) tile.add_matrix(terms.column_bias, 0);
  if (terms.row_bias != nullptr) tile.add_to_rows(terms.row_bias + row);
  if (terms.residual != nullptr) {
    tile.add_matrix(terms.residual + row * terms.residual_stride, terms.residual_stride);
  }
  if (terms.clamps()) tile.clamp_to(terms.low, terms.high);
  tile.store(target, product.c_stride);
}

template <int64_t Vectors>
HWY_INLINE void prefetch_vectors(const float* first) {
  TENON_UNROLL
  for (int64_t j = 0; j < Vectors * lanes; j += line_floats) __builtin_prefetch(first + j, 0, 2);
}

/// Fetches what finish_tile touches in one row.
template <int64_t Vectors>
HWY_INLINE void prefetch_row(const PanelProduct& product, int64_t row) {
  const Finish& terms = product.finish;
  prefetch_vectors<Vectors>(product.c + row * product.c_stride);
  if (terms.residual == nullptr) return;
  prefetch_vectors<Vectors>(terms.residual + row * terms.residual_stride);
}

/// The turns of a tile's loop. With `Adjacent`, both the elements in a row of A and the rows of B
/// follow one another, which saves the loop all but one of its additions and table look-ups. With
/// `Light`, the prefetcher is known to be so.
template <class Terms, int64_t Rows, int64_t Vectors, bool Adjacent, bool Light>
HWY_INLINE void sum_turns(const float* const (&rows)[Rows], const PanelProduct& product,
                          int64_t row, Prefetcher& shared, Tile<Rows, Vectors>& tile) {
  const int64_t* offsets = product.a.column_offsets;
  const float* b = product.b;
  const int64_t b_stride = Adjacent ? Vectors * lanes : product.b_stride;
  const int64_t whole = product.k & -turn_steps;
  Prefetcher prefetcher = shared;
  // A small tile has too few sums to cover the latency of an FMA, so odd steps get their own.
  constexpr bool two_chains = Rows * Vectors <= 6;
  Tile<Rows, Vectors> odd;
  odd.clear();
  // Fetched all at once, the rows of c would stall the loop, so some steps lie between them.
  const int64_t pause = std::min<int64_t>(whole / Rows & -turn_steps, 32);
  int64_t first = 0;
  for (int64_t i = 0; i < Rows; ++i) {
    prefetch_row<Vectors>(product, row + i);
    const int64_t end = i + 1 < Rows ? first + pause : whole;
    for (; first != end; first += turn_steps) {
      prefetcher.advance<Light>();
      hide_origin(first);
      TENON_UNROLL
      for (int64_t step = 0; step < turn_steps; ++step, b += b_stride) {
        const int64_t offset = Adjacent ? first + step : offsets[first + step];
        (two_chains && step % 2 == 1 ? odd : tile).template step<Terms>(rows, offset, b);
      }
    }
  }
  if constexpr (two_chains) tile.add(odd);
  shared = prefetcher;
}

template <class Terms, int64_t Rows, int64_t Vectors, bool Adjacent = false, bool Light = false>
HWY_NOINLINE void multiply_tile(const PanelProduct& product, int64_t row, Prefetcher& prefetcher) {
  const float* rows[Rows];
  TENON_UNROLL
  for (int64_t i = 0; i < Rows; ++i) rows[i] = product.a.data + product.a.row_offset(row + i);
  Tile<Rows, Vectors> tile;
  tile.clear();
  for (int64_t step = product.k & -turn_steps; step < product.k; ++step) {
    tile.template step<Terms>(rows, product.a.column_offsets[step],
                              product.b + step * product.b_stride);
  }
  sum_turns<Terms, Rows, Vectors, Adjacent, Light>(rows, product, row, prefetcher, tile);
  finish_tile(tile, product, row);
}

constexpr bool has_tall_tiles = tile_vectors == 4;
constexpr int64_t tall_vectors = 3;

using TileFunction = void (*)(const PanelProduct&, int64_t, Prefetcher&);

template <class Terms, int64_t Vectors, int64_t Used = std::min(Vectors, tile_vectors)>
constexpr TileFunction tiles_of_width[tile_rows] = {
    multiply_tile<Terms, 1, Used>, multiply_tile<Terms, 2, Used>, multiply_tile<Terms, 3, Used>,
    multiply_tile<Terms, 4, Used>, multiply_tile<Terms, 5, Used>, multiply_tile<Terms, 6, Used>};

template <class Terms>
constexpr const TileFunction* tiles[] = {tiles_of_width<Terms, 1>, tiles_of_width<Terms, 2>,
                                         tiles_of_width<Terms, 3>, tiles_of_width<Terms, 4>};

template <class Terms, int64_t Rows, int64_t Vectors>
HWY_INLINE TileFunction adjacent_tile(const Prefetcher& prefetcher) {
  return prefetcher.is_light() ? multiply_tile<Terms, Rows, Vectors, true, true>
                               : multiply_tile<Terms, Rows, Vectors, true>;
}

/// The tile for some rows. Only a product that `is_adjacent` has more than tile_rows.
template <class Terms>
HWY_INLINE TileFunction choose_tile(int64_t rows, int64_t vectors, bool is_adjacent,
                                    const Prefetcher& prefetcher) {
  if constexpr (has_tall_tiles) {
    if (rows == tall_tile_rows)
      return adjacent_tile<Terms, tall_tile_rows, tall_vectors>(prefetcher);
    if (rows > tile_rows) return multiply_tile<Terms, tall_tile_rows - 1, tall_vectors, true>;
  }
  if (is_adjacent && rows == tile_rows && vectors == tile_vectors) {
    return adjacent_tile<Terms, tile_rows, tile_vectors>(prefetcher);
  }
  return tiles<Terms>[vectors - 1][rows - 1];
}

template <class Terms>
void multiply_in_tiles(const PanelProduct& product) {
  const int64_t vectors = sdk::ceil_div(product.n, lanes);
  const bool is_adjacent =
      product.a.column_offsets == adjacent_offsets() && product.b_stride == vectors * lanes;
  const bool is_tall = has_tall_tiles && is_adjacent && vectors == tall_vectors;
  const int64_t most_rows = is_tall ? tall_tile_rows : tile_rows;
  const int64_t tile_count = sdk::ceil_div(product.m, most_rows);
  Prefetcher prefetcher(product, tile_count * (product.k / turn_steps));

  // The rows that are missing from a whole number of tiles are taken one each from the last tiles.
  int64_t row = 0;
  for (int64_t left = tile_count; left > 0; --left) {
    int64_t rows = most_rows;
    while ((rows - 1) * left >= product.m - row) --rows;
    choose_tile<Terms>(rows, vectors, is_adjacent, prefetcher)(product, row, prefetcher);
    product.finish.activate(product.c + row * product.c_stride, rows, product.n, product.c_stride);
    row += rows;
  }
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
