// The dimensions of a convolution.
#pragma once

#include <tenon/sdk/window.hpp>

#include <vector>

namespace tenon::cpu {

struct ConvShape {
  /// `weights` is [all output channels, input channels of a group, kernel...]. Spatial axes that
  /// no window crosses are merged or dropped, so a pointwise convolution has one axis.
  ConvShape(int64_t image_count, int64_t group_count, sdk::Dims weights,
            const std::vector<sdk::WindowAxis>& spatial);

  /// The terms in one output's sum.
  int64_t depth() const { return in_channels * taps; }
  bool is_pointwise() const;
  /// Whether some window reaches outside the input.
  bool is_padded() const;

  int64_t images;
  int64_t groups;
  int64_t in_channels;   ///< of one group
  int64_t out_channels;  ///< of one group
  std::vector<sdk::WindowAxis> axes;
  int64_t taps = 1;
  int64_t input_plane = 1;
  int64_t output_plane = 1;
  bool holds_pairs = false;  ///< each input channel is two in bfloat16: see gemm/pairs.hpp

  /// Work is cut into strips along this axis, the first that has more than one output.
  size_t strip_axis = 0;
  /// The output positions for each index on that axis.
  int64_t slice_positions = 1;
};

}  // namespace tenon::cpu
