// The walk that every pass makes: each node in turn stays, or gives way to other values.
#pragma once

#include <functional>
#include <unordered_map>

#include "core/graph/bodies.hpp"
#include "core/ops/builder.hpp"

namespace tenon::core {

/// Builds the new graph, and answers questions about the part of it that is built.
class Rewriter : public Builder {
 public:
  /// Looks at a node, whose inputs are already the new graph's. Returns the values that stand for
  /// its outputs, or nothing to keep it, perhaps changed.
  using Rule = std::function<std::optional<Values>(Rewriter&, Node&)>;

  /// Applies the rule to the graph's nodes, and to a node's bodies before the node, then drops the
  /// nodes that no output needs. Returns whether any was replaced.
  static bool apply(Graph& graph, Workspace& workspace, const Rule& rule);

  /// Null for inputs, constants and misfits. Valid until the next node is added.
  const Node* producer(const ValuePtr& value);
  /// The same if it is this op, else null.
  const Node* producer(const ValuePtr& value, std::string_view op);
  /// How often the old graph read a value, or those that it stands for. Being an output counts.
  /// Constants are not counted.
  size_t use_count(const ValuePtr& value) const;

 private:
  Rewriter(Graph& graph, Workspace& workspace) : Builder(graph, workspace), graph_(&graph) {}

  Graph* graph_;
  size_t indexed_ = 0;  // nodes entered in `producers_`
  std::unordered_map<const Value*, size_t> producers_;
  std::unordered_map<ValuePtr, size_t> use_counts_;
};

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops);

/// Drops the nodes that no output needs, in this graph alone.
void drop_dead_nodes(Graph& graph);

}  // namespace tenon::core
