// What calibration tells of each channel that a convolution reads, and the two uses of that.
#pragma once

#include <unordered_map>

#include "core/quantise/layers.hpp"

namespace tenon::core::quantise {

struct Channel {
  double reach = 0;  // the greatest magnitude
  double mean = 0;
  double mean_square = 0;
};

/// By a convolution's input. One that was always empty, or was not finite, has no entry.
using Channels = std::unordered_map<ValuePtr, std::vector<Channel>>;

/// Where a few channels are far larger than the rest, and so would leave those only a few steps of
/// their common range, shrinks them in the convolution that makes them and restores them in those
/// that read them. The graph's outputs stay as they were. The layers and `channels` are updated.
void balance_channels(Graph& graph, std::span<Layer> layers, Channels& channels);

/// Gives each convolution a bias that cancels the mean of what rounding its weight changes. That
/// part of the error is the same at every pixel, so no pool averages it away.
void correct_biases(std::span<Layer> layers, const Channels& channels);

}  // namespace tenon::core::quantise
