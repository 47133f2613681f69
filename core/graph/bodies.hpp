// Replaces values in graphs: the means to close a body and to copy one.
#pragma once

#include <unordered_map>

#include "core/graph/graph.hpp"

namespace tenon::core {

/// Which values stand for which.
class Substitution {
 public:
  /// Does nothing if `old` is null.
  void set(const ValuePtr& old, ValuePtr replacement);
  void apply(Values& values) const;
  /// To all that the graph's nodes read, and to its outputs.
  void apply(Graph& graph) const;

 private:
  std::unordered_map<ValuePtr, ValuePtr> replacements_;
};

/// Turns what a node's bodies read from outside into further inputs of the node and of each body.
void close_bodies(Node& node);

/// Makes a Subgraph's parts read the node's inputs again, after some of those were replaced. Does
/// nothing to any other node.
void rebind_parts(Node& node);

/// A copy that shares nothing with the original but its inputs and constants.
Node with_new_values(const Node& node);

}  // namespace tenon::core
