// A range of real numbers, and the evenly spaced ones that integers stand for in it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace tenon::core::quantise {

/// Always holds 0, which padding needs to be exact.
struct Range {
  void include(float real) {
    if (real < low) low = real;
    if (real > high) high = real;
  }

  float reach() const { return std::max(-low, high); }

  float low = 0;
  float high = 0;
};

struct Grid {
  /// Keeps a scale above 0, and the product of two scales a normal float.
  static constexpr float least_scale = 1e-18F;

  /// Of int8 without -128.
  static Grid symmetric(Range range) {
    return {std::max(range.reach() / 127, least_scale), 0, -127, 127};
  }

  /// Of unsigned integers.
  static Grid spanning(Range range, size_t bits) {
    const int most = (1 << bits) - 1;
    const auto step = static_cast<float>((double{range.high} - range.low) / most);
    Grid grid{std::max(step, least_scale), 0, 0, most};
    grid.zero_point = grid.nearest(-range.low);
    return grid;
  }

  /// For a number in the range.
  int nearest(float real) const {
    return std::clamp(static_cast<int>(std::lrint(real / scale)) + zero_point, least, most);
  }

  float scale;
  int zero_point;
  int least;
  int most;
};

}  // namespace tenon::core::quantise
