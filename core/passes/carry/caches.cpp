// Gives the ways in which models update a cache one form.
#include "core/passes/carry/caches.hpp"

#include <algorithm>
#include <map>
#include <set>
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

  bool has(const ValuePtr& past, const ValuePtr& present) const {
    const auto found = std::find(pasts.begin(), pasts.end(), past);
    return found != pasts.end() && presents[static_cast<size_t>(found - pasts.begin())] == present;
  }

  std::span<ValuePtr> pasts;
  std::span<ValuePtr> presents;
};

/// A state's past and present as one branch of an If has them.
struct InBranch {
  Graph* branch;
  ValuePtr past;
  ValuePtr* present;
};

/// Empty unless an If reads the past and makes the present.
std::vector<InBranch> find_in_branches(Graph& graph, const ValuePtr& past,
                                       const ValuePtr& present) {
  std::vector<InBranch> found;
  for (Node& node : graph.nodes) {
    if (!node.is("If")) continue;
    const std::span captures = std::span(node.inputs).subspan(1);
    const auto input = static_cast<size_t>(std::ranges::find(captures, past) - captures.begin());
    const auto output =
        static_cast<size_t>(std::ranges::find(node.outputs, present) - node.outputs.begin());
    if (input == captures.size() || output == node.outputs.size()) continue;
    for (Graph& branch : node.bodies) {
      found.push_back({&branch, branch.inputs[input], &branch.outputs[output]});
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
    for (const InBranch& each : find_in_branches(graph, states.pasts[i], states.presents[i])) {
      pairs.emplace(each.past, *each.present);
    }
  }
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) -> Replacement {
    const bool is_update =
        node.has_output(output) && pairs.contains({node.input(input), node.outputs[output]});
    return is_update ? rule(rewriter, node) : std::nullopt;
  });
}

/// The UpdateCache that reads a past, in the graph or a branch; null if none does.
const Node* find_update(const Graph& graph, const ValuePtr& past) {
  for (const Node& node : graph.nodes) {
    if (node.is("UpdateCache") && node.inputs[0] == past) return &node;
    for (size_t i = 1; i < node.inputs.size() && node.is("If"); ++i) {
      if (node.inputs[i] != past) continue;
      for (const Graph& branch : node.bodies) {
        if (const Node* update = find_update(branch, branch.inputs[i - 1])) return update;
      }
    }
  }
  return nullptr;
}

/// Where one branch updates a cache, and the other starts it anew, that becomes an update of an
/// empty cache.
void recognise_restart(Graph& graph, Workspace& workspace, const ValuePtr& past,
                       const ValuePtr& present) {
  const Node* update = find_update(graph, past);
  if (update == nullptr) return;
  const int64_t axis = update->attributes.integer("axis");
  const std::string name = update->name;
  for (const auto& [branch, own_past, made] : find_in_branches(graph, past, present)) {
    const Facts& facts = (*made)->facts;
    const bool is_alike = facts.ranked && facts.rank() == past->facts.shape.size();
    if (!is_alike || *made == own_past || find_update(*branch, own_past) != nullptr) continue;
    const InBody nested(workspace);
    Builder builder(*branch, workspace);
    builder.set_origin(name + "/restart", "If");
    const ValuePtr zero = Builder::integers({0});
    const ValuePtr empty = builder.add("Slice", {*made, zero, zero, Builder::integers({axis})});
    *made = builder.add("UpdateCache", {empty, *made}, {{"axis", axis}});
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

bool has_one_reader(const Graph& graph, const ValuePtr& value) {
  ptrdiff_t readers = std::count(graph.outputs.begin(), graph.outputs.end(), value);
  for (const Node& node : graph.nodes) {
    if (!node.op->reads_only_shapes) readers += std::ranges::count(node.inputs, value);
  }
  return readers == 1;
}

/// Entries are then rounded once, and not the whole cache in each run. Readers get the cache
/// through a Cast to float32, which lower_precision looks through.
void narrow_caches(Graph& graph, Workspace& workspace, size_t state_count, DType dtype) {
  const CarriedValues states(graph, state_count);
  std::unordered_set<ValuePtr> attended = find_attended(graph);
  std::erase_if(attended, [&](const ValuePtr& value) {
    const bool is_past = std::ranges::count(states.pasts, value) != 0;
    return value->dtype() != TENON_FLOAT32 || (is_past && !has_one_reader(graph, value));
  });
  std::map<ValuePtr, ValuePtr> narrow_presents;  // by past
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) -> Replacement {
    if (!node.is("UpdateCache") || !states.has(node.inputs[0], node.outputs[0]) ||
        !attended.contains(node.inputs[0])) {
      return std::nullopt;
    }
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
  for (size_t i = 0; i < state_count; ++i) {
    recognise_restart(graph, workspace, states.pasts[i], states.presents[i]);
  }
  if (precision != TENON_FLOAT32) narrow_caches(graph, workspace, state_count, precision);
}

std::optional<size_t> growing_axis(const Graph& graph, const ValuePtr& past) {
  const Node* update = find_update(graph, past);
  if (update == nullptr || !is_growing_cache(*update)) return std::nullopt;
  return normalise_axis(update->attributes.integer("axis"), past->facts.rank());
}

}  // namespace tenon::core
