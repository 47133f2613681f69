// Lets creators claim several nodes as one kernel.
#include <tenon/ext/subgraph.h>
#include <algorithm>
#include <list>
#include <unordered_map>

#include "core/registry/node_view.hpp"
#include "core/registry/plugin.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

/// Indices of nodes, rising.
using Parts = std::vector<size_t>;

struct Claim {
  Parts parts;
  Node node;
  double saving;
};

std::vector<Parts> find_proposals(const Graph& graph, const Creator& creator) {
  const auto table = find_extension<tenon_subgraph>(creator, TENON_EXTENSION_SUBGRAPH);
  if (table.find == nullptr) return {};
  std::list<NodeView> views;
  std::vector<const tenon_node*> nodes;
  for (const Node& node : graph.nodes) nodes.push_back(views.emplace_back(node).get());

  std::vector<Parts> proposals;
  const auto propose = [](const tenon_graph* shown, size_t count, const size_t* parts) {
    tenon_error ignored;  // a proposal that cannot be kept is one that is not taken
    sdk::guard(&ignored, [&] {
      static_cast<std::vector<Parts>*>(shown->host_data)->emplace_back(parts, parts + count);
    });
  };
  const tenon_graph shown{sizeof shown, nodes.size(), nodes.data(), propose, &proposals};
  tenon_error error{};
  if (const tenon_status status = table.find(creator.abi.user_data, &shown, &error)) {
    fail(status, "the backend \"{}\" failed: {}", creator.backend->name, message_of(error));
  }
  return proposals;
}

class Claims {
 public:
  Claims(Graph& graph, const Tiers& tiers) : graph_(&graph), tiers_(&tiers) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      for (const ValuePtr& input : graph.nodes[i].inputs) readers_[input.get()].push_back(i);
    }
    for (const ValuePtr& output : graph.outputs) readers_[output.get()].push_back(SIZE_MAX);
  }

  void collect(size_t tier, const Creator& creator) {
    for (Parts& parts : find_proposals(*graph_, creator)) {
      std::optional<Node> node = is_open(parts, tier) ? enclose(parts) : std::nullopt;
      if (!node) continue;
      Assignment offers = tiers_->ask(*node, tier, creator);
      if (offers.choices.empty()) continue;
      const double saving = cost_apart(parts, tier) - offers.best().cost;
      node->assignment = std::make_shared<const Assignment>(std::move(offers));
      if (saving > 0) claims_.push_back({std::move(parts), std::move(*node), saving});
    }
  }

  /// Takes those that save most and do not overlap.
  void settle() {
    claims_.sort([](const Claim& a, const Claim& b) { return a.saving > b.saving; });
    std::vector<bool> taken(graph_->nodes.size());
    for (Claim& claim : claims_) {
      const Parts& parts = claim.parts;
      if (std::any_of(parts.begin(), parts.end(), [&](size_t part) { return taken[part]; }))
        continue;
      for (const size_t part : parts) {
        taken[part] = true;
        graph_->nodes[part] = {};
      }
      graph_->nodes[parts.back()] = std::move(claim.node);
    }
    std::erase_if(graph_->nodes, [](const Node& node) { return node.op == nullptr; });
  }

 private:
  /// Whether these are nodes that a backend of this tier may take, with shapes that follow from
  /// their inputs' shapes.
  bool is_open(const Parts& parts, size_t tier) const {
    if (parts.empty() || parts.back() >= graph_->nodes.size() ||
        std::adjacent_find(parts.begin(), parts.end(), std::greater_equal<>()) != parts.end()) {
      return false;
    }
    return std::all_of(parts.begin(), parts.end(), [&](size_t part) {
      const Node& node = graph_->nodes[part];
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] && is_shaping_input(node, i) && !node.inputs[i]->constant())
          return false;
      }
      const Assignment& assignment = *node.assignment;
      return assignment.way != Assignment::Way::core && !assignment.at_resize &&
             assignment.tier >= tier && !node.op->data_dependent && !node.op->random;
    });
  }

  /// The node stands where its last part stood, so nothing outside may need a result before that.
  std::optional<Node> enclose(const Parts& parts) {
    Graph body;
    Values made;
    std::string sources;
    const auto holds = [](const Values& values, const ValuePtr& value) {
      return std::find(values.begin(), values.end(), value) != values.end();
    };
    for (const size_t part : parts) {
      const Node& node = body.nodes.emplace_back(graph_->nodes[part]);
      sources += (sources.empty() ? "" : "+") + node.sources;
      for (const ValuePtr& input : node.inputs) {
        if (input && !holds(made, input) && !holds(body.inputs, input))
          body.inputs.push_back(input);
      }
      for (const ValuePtr& output : node.outputs) {
        if (output) made.push_back(output);
      }
    }
    for (const ValuePtr& value : made) {
      for (const size_t reader : readers_[value.get()]) {
        if (std::binary_search(parts.begin(), parts.end(), reader)) continue;
        if (reader < parts.back()) return std::nullopt;
        if (!holds(body.outputs, value)) body.outputs.push_back(value);
      }
    }
    if (body.outputs.empty()) return std::nullopt;
    return Node{.op = find_builtin_op("Subgraph"),
                .name = body.nodes[0].name,
                .sources = std::move(sources),
                .inputs = body.inputs,
                .outputs = body.outputs,
                .bodies = {body}};
  }

  /// A part that would go to a later tier counts for more than any time.
  double cost_apart(const Parts& parts, size_t tier) const {
    constexpr double forever = 1e15;
    double cost = 0;
    for (const size_t part : parts) {
      const Assignment& assignment = *graph_->nodes[part].assignment;
      cost += assignment.tier > tier ? forever : assignment.best().cost;
    }
    return cost;
  }

  Graph* graph_;
  const Tiers* tiers_;
  std::unordered_map<const Value*, std::vector<size_t>> readers_;
  std::list<Claim> claims_;
};

}  // namespace

void claim_subgraphs(Graph& graph, const Tiers& tiers) {
  Claims claims(graph, tiers);
  for (size_t tier = 0; tier < tiers.size(); ++tier) {
    for (const Backend* backend : tiers[tier]) {
      for (const Creator& creator : backend->creators_for("Subgraph"))
        claims.collect(tier, creator);
    }
  }
  claims.settle();
}

}  // namespace tenon::core
