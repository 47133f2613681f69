// Remembers declines by the names of their nodes.
#include "core/schedule/declines.hpp"

#include <algorithm>

#include "core/registry/plugin.hpp"

namespace tenon::core {

void Declines::add(const Node& node, const std::string& reason) {
  const Creator& creator = *node.assignment->best().creator;
  const Refusal refusal{creator.backend->name, creator.name + ": cannot prepare: " + reason,
                        &creator};
  const auto note = [&](const Node& declined) {
    if (find(creator, declined) == nullptr) refusals_.emplace(declined.name, refusal);
  };
  note(node);
  for (const Graph& body : node.bodies) std::ranges::for_each(body.nodes, note);
  ++count_;
}

const Refusal* Declines::find(const Creator& creator, const Node& node) const {
  for (auto [entry, end] = refusals_.equal_range(node.name); entry != end; ++entry) {
    if (entry->second.given_back_by == &creator) return &entry->second;
  }
  return nullptr;
}

void Declines::show_in(Graph& graph) const {
  for (Node& node : graph.nodes) {
    if (node.op->run_by_core) {
      for (Graph& body : node.bodies) show_in(body);
    }
    for (auto [entry, end] = refusals_.equal_range(node.name); entry != end; ++entry) {
      Assignment assignment = *node.assignment;
      add_refusals(assignment.refusals, {entry->second});
      node.assignment = std::make_shared<const Assignment>(std::move(assignment));
    }
  }
}

}  // namespace tenon::core
