// What the kernels for Resize share.
#pragma once

#include "bolt/simd/blend.hpp"
#include "common/resize_geometry.hpp"

namespace tenon::bolt {

/// `stride` is the distance between positions in the input.
BlendAxis blend_axis(const common::ResizeAxis& axis, int64_t stride);

/// Whether the channels are known to be left alone. A scale a little over one keeps their number
/// and still mixes them.
bool keeps_channels(const sdk::Node& node);

}  // namespace tenon::bolt
