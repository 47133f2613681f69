// Decides which values static quantisation rounds.
//
// A layer's input is always rounded. Other ops work on integers only where they lie between layers,
// with nothing else reading their results; so a residual network is integer from end to end, while
// a transformer's norms, attention and residual sums stay float.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "core/quantise/grid.hpp"
#include "core/quantise/layers.hpp"

namespace tenon::core::quantise {

/// The nodes that read each value, with null for being the graph's output.
using Readers = std::unordered_map<ValuePtr, std::vector<const Node*>>;
Readers readers_in(const Graph& graph);

using Ranges = std::unordered_map<ValuePtr, Range>;

struct Placement {
  /// The nodes that read rounded values, by their first outputs.
  std::unordered_set<ValuePtr> integer_nodes;
  /// For each rounded value, the one whose range it takes: itself, or what its elements come from.
  std::unordered_map<ValuePtr, ValuePtr> range_sources;
};

/// Keeping more layers in float never rounds a further value.
Placement place_conversions(const Graph& graph, std::span<const Layer> layers);

/// A term of a sum that only a Relu reads need reach no lower than the other term can lift to 0.
void trim_terms_before_relu(const Graph& graph, const Placement& placement, Ranges& ranges);

}  // namespace tenon::core::quantise
