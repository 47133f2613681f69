// Writes quantisation into a graph, as QuantizeLinear and DequantizeLinear nodes.
#pragma once

#include "core/quantise/placement.hpp"

namespace tenon::core::quantise {

/// These results share values with `graph`, which stays as it is.
/// This one quantises the layers that are not kept.
Graph quantised_graph(Graph graph, std::span<const Layer> layers, const Ranges& ranges,
                      const Settings& settings);

/// This one has two outputs for each layer that is not nested: the sum of the squares of what its
/// result would lose if it alone were quantised, and that of the result itself.
Graph layer_loss_graph(Graph graph, std::span<const Layer> layers, const Ranges& ranges,
                       const Settings& settings);

/// This one has four for the input of each of these convolutions: by channel its greatest
/// magnitude, its sum and the sum of its squares; and the count of its elements.
Graph channel_graph(Graph graph, std::span<const Node* const> convolutions);

}  // namespace tenon::core::quantise
