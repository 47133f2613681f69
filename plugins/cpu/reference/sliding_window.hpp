// Which element of a channel each tap of a window reads, for any number of spatial axes.
#pragma once

#include <tenon/sdk/window.hpp>

#include <vector>

#include "cpu/reference/block.hpp"

namespace tenon::reference {

/// Positions and taps are numbered in row-major order.
struct SlidingWindow {
  /// A tap in the pads, or between the inputs of a transposed window.
  static constexpr int64_t padding = -1;
  /// A tap past the pads, where `ceil_mode` lets a window hang.
  static constexpr int64_t overhang = -2;

  explicit SlidingWindow(std::vector<sdk::WindowAxis> window_axes, bool transposed = false);

  /// The input position that a tap of an output position reads, or one of the two marks.
  int64_t source(int64_t position, int64_t tap) const;

  /// Fills a block of sources for each tap, from output position `first` on.
  void tabulate(int64_t first, Block<int64_t>* sources) const;

  std::vector<sdk::WindowAxis> axes;
  bool is_transposed;
  int64_t input_size = 1;
  int64_t output_size = 1;
  int64_t taps = 1;
};

}  // namespace tenon::reference
