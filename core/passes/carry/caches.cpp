// Gives the ways in which models update a cache one form.
#include "core/passes/carry/caches.hpp"

#include <algorithm>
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
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) -> Replacement {
    const bool has_cache = node.is("Attention") && node.has_output(1);
    if (!has_cache || !states.has(node.input(4), node.outputs[1])) return std::nullopt;
    return rewriter.lower(node);
  });
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) -> Replacement {
    if (!states.has(node.input(0), node.outputs[0])) return std::nullopt;
    return as_cache_update(rewriter, node);
  });
  if (precision != TENON_FLOAT32) narrow_caches(graph, workspace, state_count, precision);
}

}  // namespace tenon::core
