// Turns a Resize into taps.
#include "bolt/layers/resize_taps.hpp"

#include <algorithm>

namespace tenon::bolt {

BlendAxis blend_axis(const common::ResizeAxis& axis, int64_t stride) {
  BlendAxis blend;
  for (int64_t position = 0; position < axis.output; ++position) {
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const auto index = static_cast<size_t>(position * axis.taps + tap);
      const auto weight = static_cast<float>(axis.weights[index]);
      if (weight != 0) blend.taps.push_back({axis.indices[index] * stride, weight});
    }
    blend.starts.push_back(blend.taps.size());
    blend.copies = blend.copies && is_copy(blend.at(position));
  }
  return blend;
}

bool keeps_channels(const sdk::Node& node) {
  const int64_t rank = node.input(0).rank();
  const auto axes = node.attributes<int64_t>("axes");
  const auto is_channels = [&](int64_t axis) { return axis == 1 || axis == 1 - rank; };
  const auto listed = std::find_if(axes.begin(), axes.end(), is_channels);
  if (!axes.empty() && listed == axes.end()) return true;
  const int64_t channels = node.input(0).dims()[1];
  if (channels == TENON_UNKNOWN || node.output(0).dims()[1] != channels) return false;
  if (node.has_input(3))
    return node.attribute<std::string>("keep_aspect_ratio_policy") == "stretch";
  if (!node.has_input(2) || !node.input(2).is_constant()) return false;
  const std::span<const float> scales = node.constant<float>(2);
  const auto index = static_cast<size_t>(axes.empty() ? 1 : listed - axes.begin());
  return index < scales.size() && scales[index] == 1;
}

}  // namespace tenon::bolt
