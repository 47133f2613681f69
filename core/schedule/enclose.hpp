// Makes one Subgraph node of several nodes.
#pragma once

#include <optional>
#include <unordered_map>

#include "core/graph/graph.hpp"

namespace tenon::core {

/// Indices of nodes, rising.
using Parts = std::vector<size_t>;

/// Whether the node's results, and their shapes, follow from its inputs as a part's must.
bool can_be_part(const Node& node);

/// For one graph, whose nodes may change but not move while this is in use.
class Encloser {
 public:
  explicit Encloser(const Graph& graph);

  /// The node is to stand where its last part stood. Nothing if something outside needs a result
  /// before that, or none at all.
  std::optional<Node> enclose(const Parts& parts);

 private:
  const Graph* graph_;
  std::unordered_map<const Value*, std::vector<size_t>> readers_;
};

/// Puts the node in the place of its last part, and leaves the other parts with no op.
void replace_parts(Graph& graph, const Parts& parts, Node node);

}  // namespace tenon::core
