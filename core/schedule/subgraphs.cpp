// Lets creators claim several nodes as one kernel.
#include <tenon/ext/subgraph.h>

#include <algorithm>
#include <list>

#include "core/registry/node_view.hpp"
#include "core/registry/plugin.hpp"
#include "core/schedule/enclose.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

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
  creator.backend->check(table.find(creator.abi.user_data, &shown, &error), error);
  return proposals;
}

class Claims {
 public:
  Claims(Graph& graph, const Tiers& tiers) : graph_(&graph), tiers_(&tiers), encloser_(graph) {}

  void collect(size_t tier, const Creator& creator) {
    for (Parts& parts : find_proposals(*graph_, creator)) {
      std::optional<Node> node = is_open(parts, tier) ? encloser_.enclose(parts) : std::nullopt;
      if (!node) continue;
      Assignment offers = tiers_->ask_about_subgraph(*node, tier, creator);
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
      for (const size_t part : parts) taken[part] = true;
      replace_parts(*graph_, parts, std::move(claim.node));
    }
    std::erase_if(graph_->nodes, [](const Node& node) { return node.op == nullptr; });
  }

 private:
  /// Whether these are nodes that a backend of this tier may take.
  bool is_open(const Parts& parts, size_t tier) const {
    if (parts.empty() || parts.back() >= graph_->nodes.size() ||
        std::adjacent_find(parts.begin(), parts.end(), std::greater_equal<>()) != parts.end()) {
      return false;
    }
    return std::all_of(parts.begin(), parts.end(), [&](size_t part) {
      const Node& node = graph_->nodes[part];
      const Assignment& assignment = *node.assignment;
      return assignment.way != Assignment::Way::core && !assignment.at_resize &&
             assignment.tier >= tier && can_be_part(node);
    });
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
  Encloser encloser_;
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
