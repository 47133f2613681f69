// Run copies, broadcasts, transposes and strided copies of a tile.
#include "cpu/vector/tile_copy.hpp"

#include <algorithm>
#include <cstring>

#include "common/isa.hpp"
#include "common/words.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/tile_copy.cpp"
#include <hwy/foreach_target.h>

#include "common/transpose-inl.hpp"
#include "common/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace common::HWY_NAMESPACE;

/// A TileCopy from a function of typed pointers.
template <class T, void (*copy)(const T*, T*, Tile)>
void typed(const std::byte* source, std::byte* target, const Tile& tile) {
  copy(reinterpret_cast<const T*>(source), reinterpret_cast<T*>(target), tile);
}

template <class T>
void copy_strided(const T* source, T* target, Tile tile) {
  if (tile.columns < 8 && tile.rows > tile.columns) {
    tile = {tile.columns,    tile.rows,          tile.source_column,
            tile.source_row, tile.target_column, tile.target_row};
  }
  for (int64_t row = 0; row < tile.rows; ++row) {
    const T* from = source + row * tile.source_row;
    T* to = target + row * tile.target_row;
    HWY_UNROLL(4)
    for (int64_t i = 0; i < tile.columns; ++i) {
      to[i * tile.target_column] = from[i * tile.source_column];
    }
  }
}

/// Copies rows of at least `chunk` bytes in such chunks, of which the last may overlap.
template <class T, size_t chunk>
void copy_short_runs(const T* source, T* target, Tile tile) {
  const size_t last = static_cast<size_t>(tile.columns) * sizeof(T) - chunk;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const auto* from = reinterpret_cast<const uint8_t*>(source + row * tile.source_row);
    auto* to = reinterpret_cast<uint8_t*>(target + row * tile.target_row);
    const hn::CappedTag<uint8_t, chunk> d;
    for (size_t i = 0; i < last; i += chunk) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
    hn::StoreU(hn::LoadU(d, from + last), d, to + last);
  }
}

template <class T>
void copy_runs(const T* source, T* target, Tile tile) {
  constexpr size_t vector = hn::MaxLanes(hn::ScalableTag<uint8_t>());
  const size_t bytes = static_cast<size_t>(tile.columns) * sizeof(T);
  if constexpr (vector >= 16) {
    if (bytes < 4) return copy_strided(source, target, tile);
    if (bytes < 8) return copy_short_runs<T, 4>(source, target, tile);
    if (bytes < 16) return copy_short_runs<T, 8>(source, target, tile);
    if (bytes < vector) return copy_short_runs<T, 16>(source, target, tile);
    if (bytes <= 16 * vector) return copy_short_runs<T, vector>(source, target, tile);
  }
  for (int64_t row = 0; row < tile.rows; ++row) {
    std::memcpy(target + row * tile.target_row, source + row * tile.source_row, bytes);
  }
}

template <class T>
void broadcast_rows(const T* source, T* target, Tile tile) {
  const hn::ScalableTag<T> d;
  const size_t lanes = hn::Lanes(d);
  const auto columns = static_cast<size_t>(tile.columns);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const auto value = hn::Set(d, source[row * tile.source_row]);
    T* to = target + row * tile.target_row;
    size_t i = 0;
    for (; i + lanes <= columns; i += lanes) hn::StoreU(value, d, to + i);
    if (i < columns) store_partial(value, d, to + i, columns - i);
  }
}

#if HWY_TARGET != HWY_SCALAR

/// One square, of which only `rows` by `columns` exists unless it is `whole`.
template <bool whole, class D>
HWY_INLINE void transpose_block(D d, const float* from, float* to, const Tile& tile, size_t rows,
                                size_t columns) {
  constexpr size_t lanes = hn::MaxLanes(D());
  hn::Vec<D> square[lanes];
  HWY_UNROLL(16)
  for (size_t i = 0; i < lanes; ++i) {
    square[i] = whole ? hn::LoadU(d, from) : load_partial(d, from, rows);
    if (whole || i + 1 < columns) from += tile.source_column;
  }
  transpose_square(d, square);
  HWY_UNROLL(16)
  for (size_t i = 0; i < lanes; ++i) {
    if (whole) hn::StoreU(square[i], d, to);
    if (!whole && i < rows) store_partial(square[i], d, to, columns);
    to += tile.target_row;
  }
}

template <size_t most_lanes>
void transpose(const float* source, float* target, Tile tile) {
  using D = hn::CappedTag<float, most_lanes>;
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(D()));
  // A last square that would stick out moves back to overlap its neighbour, if it has one.
  const int64_t rows = std::min(lanes, tile.rows);
  const int64_t columns = std::min(lanes, tile.columns);
  for (int64_t i = 0; i < tile.rows; i += lanes) {
    const int64_t row = std::min(i, tile.rows - rows);
    for (int64_t j = 0; j < tile.columns; j += lanes) {
      const int64_t column = std::min(j, tile.columns - columns);
      const float* from = source + row + column * tile.source_column;
      float* to = target + row * tile.target_row + column;
      if (rows == lanes && columns == lanes) {
        transpose_block<true>(D(), from, to, tile, lanes, lanes);
      } else {
        transpose_block<false>(D(), from, to, tile, static_cast<size_t>(rows),
                               static_cast<size_t>(columns));
      }
    }
  }
}

/// Two to four planes into pixels that lie side by side.
template <int64_t planes>
void interleave(const float* source, float* target, Tile tile) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (; tile.rows >= lanes; tile.rows -= lanes, source += lanes, target += lanes * planes) {
    hn::Vec<decltype(d)> v[planes];
    HWY_UNROLL(4)
    for (int64_t i = 0; i < planes; ++i) v[i] = hn::LoadU(d, source + i * tile.source_column);
    if constexpr (planes == 2) hn::StoreInterleaved2(v[0], v[1], d, target);
    if constexpr (planes == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, target);
    if constexpr (planes == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, target);
  }
  copy_strided(source, target, tile);
}

/// The inverse.
template <int64_t planes>
void deinterleave(const float* source, float* target, Tile tile) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (; tile.columns >= lanes; tile.columns -= lanes, source += lanes * planes, target += lanes) {
    hn::Vec<decltype(d)> v[planes];
    if constexpr (planes == 2) hn::LoadInterleaved2(d, source, v[0], v[1]);
    if constexpr (planes == 3) hn::LoadInterleaved3(d, source, v[0], v[1], v[2]);
    if constexpr (planes == 4) hn::LoadInterleaved4(d, source, v[0], v[1], v[2], v[3]);
    HWY_UNROLL(4)
    for (int64_t i = 0; i < planes; ++i) hn::StoreU(v[i], d, target + i * tile.target_row);
  }
  copy_strided(source, target, tile);
}

/// For any 32-bit type: shuffles keep every bit.
TileCopy find_transpose(const Tile& tile) {
  const int64_t packed_columns = tile.target_row == tile.columns ? tile.columns : 0;
  if (packed_columns == 2) return typed<float, interleave<2>>;
  if (packed_columns == 3) return typed<float, interleave<3>>;
  if (packed_columns == 4) return typed<float, interleave<4>>;
  const int64_t packed_rows = tile.source_column == tile.rows ? tile.rows : 0;
  if (packed_rows == 2) return typed<float, deinterleave<2>>;
  if (packed_rows == 3) return typed<float, deinterleave<3>>;
  if (packed_rows == 4) return typed<float, deinterleave<4>>;
  const int64_t side = std::min(tile.rows, tile.columns);
  if (side < 4) return typed<float, copy_strided<float>>;
  if (side < 8) return typed<float, transpose<4>>;
  return side < 12 ? typed<float, transpose<8>> : typed<float, transpose<16>>;
}

#endif

}  // namespace

TileCopy choose_tile_copy(const Tile& tile, int64_t element_size) {
#if HWY_TARGET != HWY_SCALAR
  if (element_size == sizeof(float) && tile.transposes()) return find_transpose(tile);
#endif
  return common::with_word(element_size, [&]<class Word>(Word) -> TileCopy {
    if (tile.target_column == 1 && tile.source_column == 1) return typed<Word, copy_runs<Word>>;
    const bool broadcasts = tile.target_column == 1 && tile.source_column == 0;
    if (broadcasts && tile.columns >= 8) return typed<Word, broadcast_rows<Word>>;
    return typed<Word, copy_strided<Word>>;
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(choose_tile_copy);

TileCopy find_tile_copy(const Tile& tile, int64_t element_size) {
  return TENON_DISPATCH(choose_tile_copy)(tile, element_size);
}

}  // namespace tenon::cpu
#endif
