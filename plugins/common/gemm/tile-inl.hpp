// The register tiles: each step broadcasts an element from every row of A against a row of B.
//
// `Terms` says how two elements are multiplied: in `parts` rounds, each of which calls
// add(take(part, a), take(part, b), sum).
#if defined(TENON_GEMM_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_GEMM_TILE_INL
#undef TENON_GEMM_TILE_INL
#else
#define TENON_GEMM_TILE_INL
#endif

#include <tenon/sdk/tensor.hpp>

#include "common/gemm/finish-inl.hpp"
#include "common/gemm/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {

constexpr int64_t line_floats = 16;
/// The steps along k in one turn of the loop.
constexpr int64_t turn_steps = 4;

/// Walks through PanelProduct::upcoming, a few cache lines in each turn. It takes both halves at
/// once, since memory delivers two streams faster than one.
struct Prefetcher {
  const float* next;
  const float* end;
  int64_t half;
  int64_t turn_floats;  ///< a whole number of lines

  HWY_INLINE void advance() {
    if (next >= end) return;
    const float* line = next;
    next += turn_floats;
    do {
      __builtin_prefetch(line, 0, 2);
      __builtin_prefetch(line + half, 0, 2);
      line += line_floats;
    } while (line != next);
  }
};

/// sum += a * b. Left to choose among x86's three forms, GCC moves the sums from register to
/// register in the loop, which takes issue slots from the arithmetic.
HWY_INLINE void add_product(Vector a, Vector b, Vector& sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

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
struct Tile {
  Vector sums[Rows][Vectors];

  HWY_INLINE void clear() {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] = hn::Zero(tag);
    }
  }

  template <class Terms>
  HWY_INLINE void step(const float* const (&rows)[Rows], int64_t offset, const float* b) {
    TENON_UNROLL
    for (int part = 0; part < Terms::parts; ++part) {
      Vector columns[Vectors];
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) {
        columns[j] = Terms::take(part, hn::LoadU(tag, b + j * lanes));
      }
      TENON_UNROLL
      for (int64_t i = 0; i < Rows; ++i) {
        const Vector element = Terms::take(part, hn::Set(tag, rows[i][offset]));
        TENON_UNROLL
        for (int64_t j = 0; j < Vectors; ++j) Terms::add(element, columns[j], sums[i][j]);
      }
      // Keeps the compiler from holding one part's loads in registers, of which none are spare.
      if (Terms::parts > 1) asm volatile("" ::: "memory");
    }
  }

  HWY_INLINE void add(const Tile& other) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] += other.sums[i][j];
    }
  }

  HWY_INLINE void add_matrix(const float* matrix, int64_t stride) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i, matrix += stride) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] += hn::LoadU(tag, matrix + j * lanes);
    }
  }

  HWY_INLINE void add_to_rows(const float* terms) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] += hn::Set(tag, terms[i]);
    }
  }

  HWY_INLINE void clamp_to(float low, float high) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) {
        sums[i][j] = clamp(sums[i][j], low, high);
      }
    }
  }

  HWY_INLINE void store(float* target, int64_t stride) const {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i, target += stride) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) hn::StoreU(sums[i][j], tag, target + j * lanes);
    }
  }

  HWY_INLINE void finish(const PanelProduct& product, int64_t row) {
    if (product.n != Vectors * lanes) {
      HWY_ALIGN float spilled[Rows * Vectors * lanes];
      store(spilled, Vectors * lanes);
      return store_ragged(product, row, Rows, spilled);
    }
    const Finish& terms = product.finish;
    float* target = product.c + row * product.c_stride;
    if (product.accumulate) add_matrix(target, product.c_stride);
    if (terms.column_bias != nullptr) add_matrix(terms.column_bias, 0);
    if (terms.row_bias != nullptr) add_to_rows(terms.row_bias + row);
    if (terms.residual != nullptr) {
      add_matrix(terms.residual + row * terms.residual_stride, terms.residual_stride);
    }
    if (terms.clamps()) clamp_to(terms.low, terms.high);
    store(target, product.c_stride);
  }
};

template <int64_t Rows, int64_t Vectors>
HWY_INLINE void prefetch_tile(const float* matrix, int64_t stride) {
  for (int64_t i = 0; i < Rows; ++i, matrix += stride) {
    TENON_UNROLL
    for (int64_t j = 0; j < Vectors * lanes; j += line_floats) __builtin_prefetch(matrix + j, 0, 2);
  }
}

/// The turns of a tile's loop. With `Adjacent`, both the elements in a row of A and the rows of B
/// follow one another, which saves the loop all but one of its additions and table look-ups.
template <class Terms, int64_t Rows, int64_t Vectors, bool Adjacent>
HWY_INLINE void sum_turns(const float* const (&rows)[Rows], const PanelProduct& product,
                          Prefetcher& shared, Tile<Rows, Vectors>& tile) {
  const int64_t* offsets = product.a.column_offsets;
  const float* b = product.b;
  const int64_t b_stride = Adjacent ? Vectors * lanes : product.b_stride;
  const int64_t whole = product.k & -turn_steps;
  Prefetcher prefetcher = shared;
  // A small tile has too few sums to cover the latency of an FMA, so odd steps get their own.
  constexpr bool two_chains = Rows * Vectors <= 6;
  Tile<Rows, Vectors> odd;
  odd.clear();
  for (int64_t first = 0; first != whole; first += turn_steps) {
    prefetcher.advance();
    // Hides the counter's past, or the compiler keeps a pointer for each row and steps them all.
    asm("" : "+r"(first));
    TENON_UNROLL
    for (int64_t step = 0; step < turn_steps; ++step, b += b_stride) {
      const int64_t offset = Adjacent ? first + step : offsets[first + step];
      (two_chains && step % 2 == 1 ? odd : tile).template step<Terms>(rows, offset, b);
    }
  }
  if constexpr (two_chains) tile.add(odd);
  shared.next = prefetcher.next;
}

template <class Terms, int64_t Rows, int64_t Vectors, bool Adjacent = false>
HWY_NOINLINE void multiply_tile(const PanelProduct& product, int64_t row, Prefetcher& prefetcher) {
  const Finish& terms = product.finish;
  prefetch_tile<Rows, Vectors>(product.c + row * product.c_stride, product.c_stride);
  if (terms.residual != nullptr) {
    const int64_t stride = terms.residual_stride;
    prefetch_tile<Rows, Vectors>(terms.residual + row * stride, stride);
  }

  const float* rows[Rows];
  TENON_UNROLL
  for (int64_t i = 0; i < Rows; ++i) rows[i] = product.a.data + product.a.row_offset(row + i);
  Tile<Rows, Vectors> tile;
  tile.clear();
  sum_turns<Terms, Rows, Vectors, Adjacent>(rows, product, prefetcher, tile);
  for (int64_t step = product.k & -turn_steps; step < product.k; ++step) {
    tile.template step<Terms>(rows, product.a.column_offsets[step],
                              product.b + step * product.b_stride);
  }
  tile.finish(product, row);
}

using TileFunction = void (*)(const PanelProduct&, int64_t, Prefetcher&);

template <class Terms, int64_t Vectors, int64_t Used = std::min(Vectors, tile_vectors)>
constexpr TileFunction tiles_of_width[tile_rows] = {
    multiply_tile<Terms, 1, Used>, multiply_tile<Terms, 2, Used>, multiply_tile<Terms, 3, Used>,
    multiply_tile<Terms, 4, Used>, multiply_tile<Terms, 5, Used>, multiply_tile<Terms, 6, Used>};

template <class Terms>
constexpr const TileFunction* tiles[] = {tiles_of_width<Terms, 1>, tiles_of_width<Terms, 2>,
                                         tiles_of_width<Terms, 3>, tiles_of_width<Terms, 4>};

template <class Terms>
constexpr TileFunction adjacent_tile = multiply_tile<Terms, tile_rows, tile_vectors, true>;

template <class Terms>
void multiply_in_tiles(const PanelProduct& product) {
  const int64_t tile_count = sdk::ceil_div(product.m, tile_rows);
  const int64_t half = sdk::round_up(product.upcoming_count / 2, line_floats);
  Prefetcher prefetcher{product.upcoming, product.upcoming + half, half, 0};
  if (half != 0) {
    const int64_t turns = std::max<int64_t>(tile_count * (product.k / turn_steps), 1);
    prefetcher.turn_floats = sdk::ceil_div(half, turns * line_floats) * line_floats;
  }

  // The rows that are missing from a whole number of tiles are taken one each from the last tiles.
  const TileFunction* by_rows = tiles<Terms>[sdk::ceil_div(product.n, lanes) - 1];
  const bool is_adjacent = product.a.column_offsets == adjacent_offsets() &&
                           product.n > (tile_vectors - 1) * lanes &&
                           product.b_stride == tile_vectors * lanes;
  int64_t row = 0;
  for (int64_t left = tile_count; left > 0; --left) {
    int64_t rows = tile_rows;
    while ((rows - 1) * left >= product.m - row) --rows;
    const bool is_fastest = is_adjacent && rows == tile_rows;
    (is_fastest ? adjacent_tile<Terms> : by_rows[rows - 1])(product, row, prefetcher);
    product.finish.activate(product.c + row * product.c_stride, rows, product.n, product.c_stride);
    row += rows;
  }
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
