// Winograd's transforms at the points 0, 1, -1, 2, -2 and infinity, in integers that wrap round.
#include "bolt/integer/transforms.hpp"

#include <array>

#include "common/integer/tile.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bolt/integer/transforms.cpp"
#include <hwy/foreach_target.h>

#include "common/integer/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {
namespace {

using namespace common::integer;
using namespace common::integer::HWY_NAMESPACE;

constexpr hn::ScalableTag<int16_t> all_words;
using Words = hn::Vec<hn::ScalableTag<int16_t>>;

/// Grows an input 10 times at most, so two passes keep 255 within int16.
HWY_INLINE std::array<Words, patch_side> transform_line(const std::array<Words, patch_side>& d) {
  const Words even_at_one = d[4] - hn::ShiftLeft<2>(d[2]);
  const Words odd_at_one = d[3] - hn::ShiftLeft<2>(d[1]);
  const Words even_at_two = d[4] - d[2];
  const Words odd_rise = d[3] - d[1];
  const Words odd_at_two = odd_rise + odd_rise;
  return {hn::ShiftLeft<2>(d[0] - d[2]) + even_at_two,
          even_at_one + odd_at_one,
          even_at_one - odd_at_one,
          even_at_two + odd_at_two,
          even_at_two - odd_at_two,
          d[5] - d[3] - (odd_at_two + odd_at_two)};
}

HWY_INLINE std::array<Integers, tile_side> restore_line(const std::array<Integers, patch_side>& m) {
  const Integers even_at_one = m[1] + m[2];
  const Integers odd_at_one = m[1] - m[2];
  const Integers even_at_two = m[3] + m[4];
  const Integers odd_at_two = hn::ShiftLeft<1>(m[3] - m[4]);
  return {m[0] + even_at_one + even_at_two, odd_at_one + odd_at_two,
          even_at_one + hn::ShiftLeft<2>(even_at_two),
          odd_at_one + hn::ShiftLeft<2>(odd_at_two + m[5])};
}

/// Applies `transform` down the columns of `read(y, x)`, then along the rows, and calls
/// `write(y, x, vector)`.
template <class Transform, class Read, class Write>
HWY_INLINE void transform_square(const Transform& transform, const Read& read, const Write& write) {
  using Line = std::array<decltype(read(0, 0)), patch_side>;
  constexpr int64_t side = std::tuple_size_v<decltype(transform(Line()))>;
  Line rows[side];
  TENON_UNROLL
  for (int64_t x = 0; x < patch_side; ++x) {
    const auto column =
        transform(Line{read(0, x), read(1, x), read(2, x), read(3, x), read(4, x), read(5, x)});
    TENON_UNROLL
    for (int64_t y = 0; y < side; ++y) rows[y][x] = column[y];
  }
  TENON_UNROLL
  for (int64_t y = 0; y < side; ++y) {
    const auto row = transform(rows[y]);
    TENON_UNROLL
    for (int64_t x = 0; x < side; ++x) write(y, x, row[x]);
  }
}

/// A constant input shows only at the point (1, 1), and there 36 times.
HWY_FLATTEN void transform_channels(Patch patch, int16_t* points, int64_t point_stride) {
  const hn::Rebind<uint8_t, decltype(all_words)> bytes;
  const auto flip = hn::Set(bytes, patch.coding.flip);
  const Words zero = hn::Set(all_words, static_cast<int16_t>(36 * patch.coding.zero_point));
  for_vectors(all_words, patch.channels, [&](int64_t i, int64_t count) HWY_ATTR {
    transform_square([](const auto& line) HWY_ATTR { return transform_line(line); },
                     [&](int64_t y, int64_t x) HWY_ATTR {
                       const uint8_t* pixel =
                           patch.first + y * patch.row_stride + x * patch.channels;
                       return hn::PromoteTo(all_words, load(bytes, pixel + i, count) ^ flip);
                     },
                     [&](int64_t y, int64_t x, Words point) HWY_ATTR {
                       hn::Store(y == 1 && x == 1 ? point - zero : point, all_words,
                                 points + (y * patch_side + x) * point_stride + i);
                     });
  });
}

HWY_FLATTEN void restore_columns(Sums points, int64_t tiles, int64_t columns, int32_t* outputs,
                                 int64_t row_stride) {
  constexpr int64_t panel = tile_vectors(HWY_TARGET) * lanes;
  constexpr int32_t ninth = 0x38E38E39;
  static_assert(uint32_t{ninth} * 9 == 1);
  for (int64_t tile = 0; tile < tiles; ++tile) {
    for (int64_t i = 0; i < columns; i += lanes) {
      const int32_t* first = points.first + tile * panel + i;
      int32_t* corner = outputs + tile * tile_side * panel + i;
      transform_square([](const auto& line) HWY_ATTR { return restore_line(line); },
                       [&](int64_t y, int64_t x) HWY_ATTR {
                         return hn::Load(di, first + (y * patch_side + x) * points.stride);
                       },
                       [&](int64_t y, int64_t x, Integers scaled) HWY_ATTR {
                         hn::Store(hn::ShiftRight<6>(scaled * hn::Set(di, ninth)), di,
                                   corner + y * row_stride + x * panel);
                       });
    }
  }
}

}  // namespace
}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::bolt {

HWY_EXPORT(transform_channels);
HWY_EXPORT(restore_columns);

void transform_patch(const Patch& patch, int16_t* points, int64_t point_stride) {
  TENON_DISPATCH(transform_channels)(patch, points, point_stride);
}

void restore_tiles(common::integer::Sums points, int64_t tiles, int64_t columns, int32_t* outputs,
                   int64_t row_stride) {
  TENON_DISPATCH(restore_columns)(points, tiles, columns, outputs, row_stride);
}

}  // namespace tenon::bolt
#endif
