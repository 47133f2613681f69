// Gathers the nodes that a creator supports into partitions, and asks it about each.
//
// Nodes are sorted into rounds. A round runs every other node that is ready, and then for each
// creator all of its nodes that need nothing more from outside. So no path leaves a partition and
// comes back to it, and a creator gets a new partition only where some path forces one.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/registry/plugin.hpp"
#include "core/schedule/enclose.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

/// The creator that supports the node as a part; null for any other node.
const Creator* supporter(const Node& node) {
  const Assignment& assignment = *node.assignment;
  return assignment.way == Assignment::Way::part ? assignment.best().creator : nullptr;
}

void give_back(Node& node, const std::string& reason) {
  const Creator* creator = supporter(node);
  Assignment open{.way = Assignment::Way::open, .refusals = node.assignment->refusals};
  open.refusals.push_back({creator->backend->name, reason, creator});
  node.assignment = std::make_shared<const Assignment>(std::move(open));
}

bool give_back_shape_arithmetic(Graph& graph) {
  bool gave_back = false;
  for (Node& node : graph.nodes) {
    if (supporter(node) == nullptr || !node.assignment->at_resize) continue;
    give_back(node, "it is arithmetic on shapes");
    gave_back = true;
  }
  return gave_back;
}

struct Turn {
  size_t round = 0;
  size_t team = 0;  // 0 for nodes that are no parts; then the creators, in order of appearance

  auto operator<=>(const Turn&) const = default;
};

std::map<Turn, Parts> take_turns(const Graph& graph) {
  std::map<const Creator*, size_t> teams = {{nullptr, 0}};
  std::unordered_map<const Value*, Turn> made_in;
  std::map<Turn, Parts> turns;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    Turn turn{.team = teams.try_emplace(supporter(node), teams.size()).first->second};
    for (const ValuePtr& input : node.inputs) {
      if (!input) continue;
      const Turn earlier = made_in[input.get()];
      turn.round = std::max(turn.round, earlier.round + (earlier.team > turn.team ? 1 : 0));
    }
    for (const ValuePtr& output : node.outputs) made_in[output.get()] = turn;
    turns[turn].push_back(i);
  }
  return turns;
}

/// Reorders the nodes so that those of each partition are neighbours.
std::vector<Parts> gather(Graph& graph) {
  std::vector<Node> sorted;
  std::vector<Parts> partitions;
  for (const auto& [turn, members] : take_turns(graph)) {
    if (turn.team != 0) partitions.emplace_back();
    for (const size_t member : members) {
      if (turn.team != 0) partitions.back().push_back(sorted.size());
      sorted.push_back(std::move(graph.nodes[member]));
    }
  }
  graph.nodes = std::move(sorted);
  return partitions;
}

/// Returns false, and gives the parts back, if their creator declines them as a whole.
bool offer_partition(Graph& graph, const Parts& parts, Node whole, const Tiers& tiers) {
  const Node& first = graph.nodes[parts[0]];
  Assignment offers = tiers.ask_about_subgraph(whole, first.assignment->tier, *supporter(first));
  if (offers.choices.empty()) {
    const std::string reason = offers.refusals.empty()
                                   ? "its format does not suit the partition's first output"
                                   : offers.refusals[0].reason;
    for (const size_t part : parts) give_back(graph.nodes[part], reason);
    return false;
  }
  for (const size_t part : parts) {
    add_refusals(offers.refusals, graph.nodes[part].assignment->refusals);
  }
  whole.assignment = std::make_shared<const Assignment>(std::move(offers));
  replace_parts(graph, parts, std::move(whole));
  return true;
}

bool form_own_partitions(Graph& graph, const Tiers& tiers) {
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), supporter)) return true;
  if (give_back_shape_arithmetic(graph)) return false;
  const std::vector<Parts> partitions = gather(graph);
  Encloser encloser(graph);
  bool is_settled = true;
  for (const Parts& parts : partitions) {
    std::optional<Node> whole = encloser.enclose(parts);
    if (!whole) fail(TENON_ERROR_INTERNAL, "a partition cannot run as one step");
    is_settled = offer_partition(graph, parts, std::move(*whole), tiers) && is_settled;
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
  return is_settled;
}

}  // namespace

bool form_partitions(Graph& graph, const Tiers& tiers) {
  bool is_settled = form_own_partitions(graph, tiers);
  for (Node& node : graph.nodes) {
    if (!node.op->run_by_core) continue;
    for (Graph& body : node.bodies) is_settled = form_partitions(body, tiers) && is_settled;
  }
  return is_settled;
}

}  // namespace tenon::core
