// Checks and transforms the weights of integer Winograd.
#include "bolt/integer/winograd_weights.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "bolt/blocks.hpp"
#include "bolt/integer/transforms.hpp"
#include "common/integer/tile.hpp"

namespace tenon::bolt {
namespace {

/// One tap of a pair of channels, for each column of a panel.
using TapRow = std::array<int16_t, 2 * integer::widest_panel>;

/// At one point. The factors are 24 times the usual ones, and grow a weight 12 times at most. The
/// last point has a quarter of that, and the transform of the sums makes up the rest.
TapRow transform_taps(size_t point, const TapRow& a, const TapRow& b, const TapRow& c,
                      size_t count) {
  constexpr int16_t factors[patch_side][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                              {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
  const auto [of_a, of_b, of_c] = factors[point];
  TapRow result{};
  for (size_t i = 0; i < count; ++i) {
    result[i] = static_cast<int16_t>(of_a * a[i] + of_b * b[i] + of_c * c[i]);
  }
  return result;
}

/// Writes `count` weights at each of the 36 points.
void place_points(const std::array<TapRow, 9>& taps, size_t count, int16_t* target,
                  int64_t point_stride) {
  for (size_t y = 0; y < patch_side; ++y) {
    const TapRow left = transform_taps(y, taps[0], taps[3], taps[6], count);
    const TapRow middle = transform_taps(y, taps[1], taps[4], taps[7], count);
    const TapRow right = transform_taps(y, taps[2], taps[5], taps[8], count);
    for (size_t x = 0; x < patch_side; ++x, target += point_stride) {
      std::copy_n(transform_taps(x, left, middle, right, count).begin(), count, target);
    }
  }
}

}  // namespace

/// Inputs less their zero point span 255 and hold 0, so the weights of one sign bound a sum.
bool is_exact_in_winograd(const sdk::Node& node, const integer::Filter& filter) {
  constexpr int32_t largest_weight = INT16_MAX / (12 * 12);
  constexpr int64_t largest_total = ((1 << 25) - 1) / UINT8_MAX;
  const auto* column = reinterpret_cast<const uint8_t*>(node.constant_bytes(1).data());
  const uint8_t flip = integer::flip_of(node.input(1).dtype());
  for (const int32_t zero_point : filter.zero_points(node)) {
    int64_t positive = 0;
    int64_t negative = 0;
    for (const uint8_t* end = column + filter.depth(); column != end; ++column) {
      const int32_t weight = (*column ^ flip) - zero_point;
      if (std::abs(weight) > largest_weight) return false;
      positive += std::max(weight, 0);
      negative -= std::min(weight, 0);
    }
    if (std::max(positive, negative) > largest_total) return false;
  }
  return true;
}

void pack_winograd(const sdk::Node& node, const integer::Filter& filter, int16_t* target) {
  const auto* weights = reinterpret_cast<const uint8_t*>(node.constant_bytes(1).data());
  const uint8_t flip = integer::flip_of(node.input(1).dtype());
  const std::vector<int32_t> zero_points = filter.zero_points(node);
  const int64_t pairs = pair_count(filter);
  for (int64_t first = 0; first < filter.outputs; first += integer::panel_width()) {
    const int64_t columns = std::min(integer::panel_width(), filter.outputs - first);
    const int64_t row_size = 2 * sdk::round_up(columns, lanes());
    for (int64_t pair = 0; pair < pairs; ++pair) {
      std::array<TapRow, 9> taps{};
      for (int64_t i = 0; i < 2 * columns; ++i) {
        const int64_t column = first + i / 2;
        const int64_t channel = 2 * pair + i % 2;
        if (channel == filter.channels) continue;
        const uint8_t* weight = weights + (column * filter.channels + channel) * filter.taps;
        for (TapRow& tap : taps) {
          tap[static_cast<size_t>(i)] =
              static_cast<int16_t>((*weight++ ^ flip) - zero_points[static_cast<size_t>(column)]);
        }
      }
      place_points(taps, static_cast<size_t>(row_size), target + pair * row_size, pairs * row_size);
    }
    target += tile_points * pairs * row_size;
  }
}

}  // namespace tenon::bolt
