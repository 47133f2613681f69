// The nodes that creators accepted, and then declined to prepare.
#pragma once

#include <map>

#include "core/schedule/assignment.hpp"

namespace tenon::core {

/// A decline comes after weights were packed and freed, so the model is read and scheduled afresh.
/// Nodes are therefore known by name, which the nodes of one lowering share.
class Declines {
 public:
  /// The creator that was chosen for a node is not to get it again, nor any of its parts.
  void add(const Node& node, const std::string& reason);
  /// Of the calls of `add`.
  size_t count() const { return count_; }

  /// Null unless the creator has declined the node.
  const Refusal* find(const Creator& creator, const Node& node) const;
  /// Adds them to the nodes' refusals, where the scheduler has not.
  void show_in(Graph& graph) const;

 private:
  std::multimap<std::string, Refusal> refusals_;  // one for each name and creator
  size_t count_ = 0;
};

}  // namespace tenon::core
