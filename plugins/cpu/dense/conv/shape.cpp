// Reduces a convolution's spatial axes to the fewest that describe it.
#include "cpu/dense/conv/shape.hpp"

#include <algorithm>

namespace tenon::cpu {
namespace {

/// Whether each output reads the input at its own position and no other.
bool is_identity(const sdk::WindowAxis& axis) {
  return axis.kernel == 1 && axis.pad_begin == 0 && axis.input == axis.output &&
         (axis.stride == 1 || axis.output == 1);
}

}  // namespace

ConvShape::ConvShape(int64_t image_count, int64_t group_count, sdk::Dims weights,
                     const std::vector<sdk::WindowAxis>& spatial)
    : images(image_count),
      groups(group_count),
      in_channels(weights[1]),
      out_channels(weights[0] / group_count) {
  for (const sdk::WindowAxis& axis : spatial) {
    taps *= axis.kernel;
    input_plane *= axis.input;
    output_plane *= axis.output;
    if (is_identity(axis) && axis.output == 1) continue;
    if (is_identity(axis) && !axes.empty() && is_identity(axes.back())) {
      axes.back().input *= axis.input;
      axes.back().output *= axis.output;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.emplace_back();
  while (strip_axis + 1 < axes.size() && axes[strip_axis].output == 1) ++strip_axis;
  slice_positions = output_plane / std::max<int64_t>(axes[strip_axis].output, 1);
}

bool ConvShape::is_pointwise() const {
  return axes.size() == 1 && is_identity(axes[0]);
}

bool ConvShape::is_padded() const {
  return std::any_of(axes.begin(), axes.end(), [](const sdk::WindowAxis& axis) {
    const int64_t reach = (axis.output - 1) * axis.stride + axis.span() - axis.pad_begin;
    return axis.pad_begin > 0 || reach > axis.input;
  });
}

}  // namespace tenon::cpu
