// Winograd's algorithm for 3 x 3 convolutions: a transform, a batch of products, and a transform.
#pragma once

#include "common/gpu/dense/product.hpp"

namespace tenon::gpu {

/// Whether a Conv has constant 3 x 3 weights, one group, and no stride or dilation.
bool suits_winograd(const sdk::Node& node);

/// The products for patches of 2 x 2 or 4 x 4 output pixels.
ProductShape winograd_shape(sdk::Dims output, int64_t input_channels, int patch);

/// The transformed weights, in float32 whatever the node's dtype.
PackedFactor winograd_weights(const sdk::Node& node, const sdk::Environment& environment,
                              const Recipe& recipe);

Launches winograd_launches(sdk::ResizeContext& context, const Footprint& footprint,
                           const PackedFactor& weights, const Result& result, const Recipe& recipe);

}  // namespace tenon::gpu
