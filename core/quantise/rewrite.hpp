// Writes quantisation into a graph, as QuantizeLinear and DequantizeLinear nodes.
#pragma once

#include "core/quantise/grid.hpp"
#include "core/quantise/placement.hpp"

namespace tenon::core::quantise {

using Ranges = std::unordered_map<ValuePtr, Range>;

/// Both results share values with `graph`, which stays as it is.
/// This one quantises the layers that are not kept.
Graph quantised_graph(Graph graph, std::span<const Layer> layers, const Ranges& ranges,
                      const Settings& settings);

/// This one has two outputs for each layer that is not nested: the sum of the squares of what its
/// result would lose if it alone were quantised, and that of the result itself.
Graph layer_loss_graph(Graph graph, std::span<const Layer> layers, const Ranges& ranges,
                       const Settings& settings);

}  // namespace tenon::core::quantise
