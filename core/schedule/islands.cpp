// Takes back from a device the islands that cost more in copies than they save.
//
// An island is a connected set of one device's nodes that has host kernels on both sides. A set
// that reads the graph's inputs or makes its outputs is none: that is the work the user sent there.
#include <boost/pending/disjoint_sets.hpp>

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/ops/op.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

struct Island {
  std::vector<size_t> nodes;
  std::unordered_set<const Value*> crossings;
  bool follows_host = false;
  bool touches_ends = false;
};

class Survey {
 public:
  explicit Survey(const Graph& graph) : graph_(&graph), sets_(graph.nodes.size()) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      for (const ValuePtr& input : graph.nodes[i].inputs) {
        const auto producer = producers_.find(input.get());
        if (producer != producers_.end() && device(i) && device(i) == device(producer->second)) {
          sets_.union_set(i, producer->second);
        }
      }
      for (const ValuePtr& output : graph.nodes[i].outputs) {
        if (output) producers_[output.get()] = i;
      }
    }
  }

  std::map<size_t, Island> islands() {
    for (size_t i = 0; i < graph_->nodes.size(); ++i) {
      const Node& node = graph_->nodes[i];
      if (device(i)) island(i).nodes.push_back(i);
      for (const ValuePtr& input : node.inputs) {
        if (input && !input->constant() && !node.op->reads_only_shapes) note_read(*input, i);
      }
    }
    for (const ValuePtr& output : graph_->outputs) {
      const auto producer = producers_.find(output.get());
      if (producer != producers_.end() && device(producer->second)) {
        island(producer->second).touches_ends = true;
      }
    }
    std::erase_if(islands_, [](const auto& entry) {
      return entry.second.touches_ends || !entry.second.follows_host;
    });
    return std::move(islands_);
  }

 private:
  const Device* device(size_t node) const { return graph_->nodes[node].assignment->device(); }
  Island& island(size_t node) { return islands_[sets_.find_set(node)]; }

  void note_read(const Value& value, size_t reader) {
    const auto found = producers_.find(&value);
    if (found == producers_.end()) {
      if (device(reader)) island(reader).touches_ends = true;
      return;
    }
    const size_t producer = found->second;
    if (device(producer) == device(reader)) return;
    if (device(producer)) island(producer).crossings.insert(&value);
    if (!device(reader)) return;
    island(reader).crossings.insert(&value);
    if (!graph_->nodes[producer].assignment->at_resize) island(reader).follows_host = true;
  }

  const Graph* graph_;
  boost::disjoint_sets_with_storage<> sets_;
  std::unordered_map<const Value*, size_t> producers_;
  std::map<size_t, Island> islands_;
};

/// The offers of the first tier after the node's own that runs it quickly on the host.
std::optional<Assignment> ask_host(const Node& node, const Tiers& tiers) {
  for (size_t tier = node.assignment->tier + 1; tier < tiers.size(); ++tier) {
    if (tier == tiers.last_resort()) continue;
    Assignment offers = tiers.claim(node, tier);
    if (!offers.choices.empty() && offers.device() == nullptr) return offers;
  }
  return std::nullopt;
}

void reconsider(const Island& island, Graph& graph, const Tiers& tiers) {
  double saving = 0;
  for (const Value* value : island.crossings) saving += transfer_cost(*value);
  std::vector<Assignment> on_host;
  for (const size_t index : island.nodes) {
    std::optional<Assignment> offers = ask_host(graph.nodes[index], tiers);
    if (!offers) return;
    saving += graph.nodes[index].assignment->best().cost - offers->best().cost;
    on_host.push_back(std::move(*offers));
  }
  for (size_t i = 0; i < on_host.size() && saving > 0; ++i) {
    Node& node = graph.nodes[island.nodes[i]];
    on_host[i].refusals.push_back(
        {node.assignment->backend_name(),
         "it lies between steps on the CPU, and the copies would cost more than it saves"});
    node.assignment = std::make_shared<const Assignment>(std::move(on_host[i]));
  }
}

}  // namespace

void remove_islands(Graph& graph, const Tiers& tiers) {
  for (const auto& [root, island] : Survey(graph).islands()) reconsider(island, graph, tiers);
}

}  // namespace tenon::core
