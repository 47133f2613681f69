// Gives the ways in which models update a cache one form.
#include "core/passes/carry/caches.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/ops/movement/update_cache.hpp"
#include "core/ops/op.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// The states of a graph, whose last outputs feed its last inputs.
struct CarriedValues {
  CarriedValues(Graph& graph, size_t count)
      : pasts(std::span(graph.inputs).last(count)),
        presents(std::span(graph.outputs).last(count)) {}

  std::span<ValuePtr> pasts;
  std::span<ValuePtr> presents;
};

/// A state's past and present as one branch of an If has them.
struct InBranch {
  size_t state;
  Graph* branch;
  ValuePtr past;
  ValuePtr* present;
};

/// For each state whose past an If reads, and whose present it makes.
std::vector<InBranch> find_in_branches(Graph& graph, const CarriedValues& states) {
  std::unordered_map<ValuePtr, size_t> state_numbers;
  for (size_t i = 0; i < states.pasts.size(); ++i) state_numbers.emplace(states.pasts[i], i);
  std::vector<InBranch> found;
  for (Node& node : graph.nodes) {
    if (!node.is("If")) continue;
    std::unordered_map<ValuePtr, size_t> outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) outputs.emplace(node.outputs[i], i);
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      const auto state = state_numbers.find(node.inputs[i]);
      if (state == state_numbers.end()) continue;
      const auto output = outputs.find(states.presents[state->second]);
      if (output == outputs.end()) continue;
      for (Graph& branch : node.bodies) {
        found.push_back(
            {state->second, &branch, branch.inputs[i - 1], &branch.outputs[output->second]});
      }
      state_numbers.erase(state);
    }
  }
  return found;
}

/// Applies a rule to each node that reads a past and makes its present, in the graph or a branch.
void rewrite_updates(Graph& graph, Workspace& workspace, const CarriedValues& states, size_t input,
                     size_t output, const Rewriter::Rule& rule) {
  std::set<std::pair<ValuePtr, ValuePtr>> pairs;
  for (size_t i = 0; i < states.pasts.size(); ++i) {
    pairs.emplace(states.pasts[i], states.presents[i]);
  }
  for (const InBranch& each : find_in_branches(graph, states)) {
    pairs.emplace(each.past, *each.present);
  }
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) -> Replacement {
    const bool is_update =
        node.has_output(output) && pairs.contains({node.input(input), node.outputs[output]});
    return is_update ? rule(rewriter, node) : std::nullopt;
  });
}

struct Update {
  std::string name;
  int64_t axis;
  bool grows;
};

/// By the past that it reads.
using Updates = std::unordered_map<ValuePtr, Update>;

/// Adds the first UpdateCache of each past, in the graph or a branch.
void find_updates(const Graph& graph, Updates& updates) {
  for (const Node& node : graph.nodes) {
    if (node.is("UpdateCache")) {
      updates.emplace(node.inputs[0],
                      Update{node.name, node.attributes.integer("axis"), is_growing_cache(node)});
    }
    if (!node.is("If")) continue;
    for (const Graph& branch : node.bodies) {
      find_updates(branch, updates);
      for (size_t i = 1; i < node.inputs.size(); ++i) {
        const auto inner = updates.find(branch.inputs[i - 1]);
        if (inner != updates.end()) updates.emplace(node.inputs[i], inner->second);
      }
    }
  }
}

/// Where one branch updates a cache, and the other starts it anew, that becomes an update of an
/// empty cache.
void recognise_restarts(Graph& graph, Workspace& workspace, const CarriedValues& states) {
  Updates updates;
  find_updates(graph, updates);
  for (const auto& [state, branch, own_past, made] : find_in_branches(graph, states)) {
    const ValuePtr& past = states.pasts[state];
    const Facts& facts = (*made)->facts;
    const bool is_alike = facts.ranked && facts.rank() == past->facts.shape.size();
    if (!is_alike || *made == own_past || !updates.contains(past) || updates.contains(own_past)) {
      continue;
    }
    const Update& update = updates.at(past);
    const InBody nested(workspace);
    Builder builder(*branch, workspace);
    builder.set_origin(update.name + "/restart", "If");
    const ValuePtr zero = Builder::integers({0});
    const ValuePtr empty =
        builder.add("Slice", {*made, zero, zero, Builder::integers({update.axis})});
    *made = builder.add("UpdateCache", {empty, *made}, {{"axis", update.axis}});
  }
}

Replacement as_cache_update(Rewriter& rewriter, const Node& node) {
  const ValuePtr& past = node.inputs[0];
  const bool is_scatter = node.is("TensorScatter");
  if (!past->facts.ranked || !(is_scatter || (node.is("Concat") && node.inputs.size() > 1))) {
    return std::nullopt;
  }
  const Attributes axis = {{"axis", node.attributes.integer("axis")}};
  if (!is_scatter) {
    const Values rest(node.inputs.begin() + 1, node.inputs.end());
    const ValuePtr fresh = rest.size() == 1 ? rest[0] : rewriter.add("Concat", rest, axis);
    return Values{rewriter.add("UpdateCache", {past, fresh}, axis)};
  }
  ValuePtr starts = node.input(2) ? node.input(2) : Builder::integers({0});
  if (starts->dtype() != TENON_INT64) {
    starts = rewriter.add("Cast", {starts}, {{"to", int{TENON_INT64}}});
  }
  Attributes attributes = axis;
  attributes.set({"circular", node.attributes.string("mode") == "circular"});
  return Values{rewriter.add("UpdateCache", {past, node.inputs[1], starts}, attributes)};
}

/// The values that attention reads as keys or values, perhaps through data movement.
std::unordered_set<ValuePtr> find_attended(const Graph& graph) {
  std::unordered_set<ValuePtr> attended;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->is("ScaledAttention") || node->is("Attention")) {
      attended.insert({node->inputs[1], node->inputs[2]});
    }
    if (node->op->regions && attended.contains(node->outputs[0])) attended.insert(node->inputs[0]);
  }
  return attended;
}

/// The presents of the float32 pasts that have one reader and reach attention, by past.
std::unordered_map<ValuePtr, ValuePtr> find_narrowable(const Graph& graph,
                                                       const CarriedValues& states) {
  std::unordered_map<ValuePtr, size_t> reads;
  for (const ValuePtr& output : graph.outputs) ++reads[output];
  for (const Node& node : graph.nodes) {
    if (node.op->reads_only_shapes) continue;
    for (const ValuePtr& input : node.inputs) ++reads[input];
  }
  const std::unordered_set<ValuePtr> attended = find_attended(graph);
  std::unordered_map<ValuePtr, ValuePtr> presents;
  for (size_t i = 0; i < states.pasts.size(); ++i) {
    const ValuePtr& past = states.pasts[i];
    if (past->dtype() != TENON_FLOAT32 || reads[past] != 1 || !attended.contains(past)) continue;
    presents.emplace(past, states.presents[i]);
  }
  return presents;
}

/// Entries are then rounded once, and not the whole cache in each run. Readers get the cache
/// through a Cast to float32, which lower_precision looks through.
void narrow_caches(Graph& graph, Workspace& workspace, size_t state_count, DType dtype) {
  const CarriedValues states(graph, state_count);
  const std::unordered_map<ValuePtr, ValuePtr> presents = find_narrowable(graph, states);
  std::map<ValuePtr, ValuePtr> narrow_presents;  // by past
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) -> Replacement {
    const auto state = node.is("UpdateCache") ? presents.find(node.inputs[0]) : presents.end();
    if (state == presents.end() || state->second != node.outputs[0]) return std::nullopt;
    Values inputs = node.inputs;
    inputs[0]->facts.dtype = inputs[0]->hint.dtype = dtype;
    for (const size_t i : {CacheUpdate::fresh, CacheUpdate::filler}) {
      if (node.input(i)) inputs[i] = rewriter.add("Cast", {inputs[i]}, {{"to", dtype}});
    }
    const ValuePtr present = rewriter.add("UpdateCache", inputs, node.attributes);
    narrow_presents[inputs[0]] = present;
    return Values{rewriter.add("Cast", {present}, {{"to", int{TENON_FLOAT32}}})};
  });
  for (size_t i = 0; i < state_count; ++i) {
    const auto found = narrow_presents.find(states.pasts[i]);
    if (found != narrow_presents.end()) states.presents[i] = found->second;
  }
}

}  // namespace

void recognise_caches(Graph& graph, Workspace& workspace, size_t state_count, DType precision) {
  if (state_count == 0) return;
  const CarriedValues states(graph, state_count);
  const auto lower_attention = [](Rewriter& rewriter, const Node& node) {
    return node.is("Attention") ? Replacement(rewriter.lower(node)) : std::nullopt;
  };
  rewrite_updates(graph, workspace, states, 4, 1, lower_attention);
  rewrite_updates(graph, workspace, states, 0, 0, as_cache_update);
  recognise_restarts(graph, workspace, states);
  if (precision != TENON_FLOAT32) narrow_caches(graph, workspace, state_count, precision);
}

std::vector<std::optional<size_t>> growing_axes(const Graph& graph, size_t state_count) {
  Updates updates;
  find_updates(graph, updates);
  std::vector<std::optional<size_t>> axes;
  for (const ValuePtr& past : std::span(graph.inputs).last(state_count)) {
    const auto update = updates.find(past);
    axes.emplace_back();
    if (update == updates.end() || !update->second.grows || !past->facts.ranked) continue;
    axes.back() = normalise_axis(update->second.axis, past->facts.rank());
  }
  return axes;
}

}  // namespace tenon::core
