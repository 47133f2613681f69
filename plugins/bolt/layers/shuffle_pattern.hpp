// Recognises a channel shuffle, with the Concat before it and the cuts after it.
//
//   [Concat of channels] -> Reshape to [N, groups, C / groups, ...] -> Transpose of those two axes
//     -> Reshape back -> any number of Slice or Split of channels
#pragma once

#include <optional>
#include <vector>

#include "bolt/layers/wiring.hpp"
#include "bolt/planning/dataflow.hpp"

namespace tenon::bolt {

struct ChannelOrigin {
  /// An input of the step.
  size_t input;
  int64_t channel;
};

/// The longest such pattern that starts at node `first`; empty if there is none.
std::vector<size_t> find_shuffle(const sdk::Graph& graph, const Dataflow& dataflow, size_t first);

/// For each output of a Subgraph step, where its channels come from; nothing if it is no shuffle.
std::optional<std::vector<std::vector<ChannelOrigin>>> trace_shuffle(const sdk::Node& step);

}  // namespace tenon::bolt
