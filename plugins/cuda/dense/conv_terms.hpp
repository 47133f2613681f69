// What the channels-last convolutions share: their terms, and their geometry.
#pragma once

#include <tenon/sdk/window.hpp>

#include "cuda/frame/device.hpp"

namespace tenon::cuda {

inline constexpr size_t conv_bias_input = 2;

/// Empty if the weights are constant and the number of spatial axes is known, from one to
/// `most_axes`.
std::string conv_refusal(const sdk::Node& node, const Device& device, int32_t most_axes);

/// Accepts in channels-last. `pace` is the time, as a share of a portable kernel's estimate.
void offer_conv(const sdk::Node& node, sdk::Offer& offer, const Device& device, double pace);

/// At least two: a line is an image of one row. Throws if 32 bits cannot count along them.
std::vector<sdk::WindowAxis> image_axes(const sdk::Window& window, sdk::Dims input,
                                        sdk::Dims weights, sdk::Dims output);

inline std::optional<size_t> conv_bias(const sdk::Operands& operands) {
  return operands.has_input(conv_bias_input) ? std::optional(conv_bias_input) : std::nullopt;
}

}  // namespace tenon::cuda
