// Who reads each value of the graph in which a Subgraph kernel looks for work.
#pragma once

#include <tenon/sdk/node.hpp>

#include <optional>
#include <unordered_map>
#include <vector>

namespace tenon::bolt {

class Dataflow {
 public:
  explicit Dataflow(const sdk::Graph& graph) : graph_(graph) {
    for (size_t i = 0; i < graph.size(); ++i) {
      const sdk::Node node = graph.node(i);
      for (size_t j = 0; j < node.input_count(); ++j) {
        if (node.has_input(j)) readers_[node.input(j).id()].push_back(i);
      }
    }
  }

  /// The nodes that read a node's first output, once for each time that they do.
  std::span<const size_t> readers(size_t node) const {
    if (!graph_.node(node).has_output(0)) return {};
    const auto found = readers_.find(graph_.node(node).output(0).id());
    return found == readers_.end() ? std::span<const size_t>() : found->second;
  }

  /// The one node that reads that output, if it does so only as its first input.
  std::optional<size_t> successor(size_t node) const {
    const std::span<const size_t> all = readers(node);
    if (all.size() != 1 || !graph_.node(all[0]).has_input(0)) return std::nullopt;
    if (graph_.node(all[0]).input(0).id() != graph_.node(node).output(0).id()) return std::nullopt;
    return all[0];
  }

 private:
  sdk::Graph graph_;
  std::unordered_map<size_t, std::vector<size_t>> readers_;
};

}  // namespace tenon::bolt
