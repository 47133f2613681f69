// Loop: a trip count?, a condition?, the carried values, then what its body captures.
//
// The body takes the trip's number, the condition, the carried values and the captures. It gives
// the next condition, the next carried values, and values that are stacked over all trips.
#include "core/limits/limits.hpp"
#include "core/ops/control/control.hpp"
#include "core/ops/infer.hpp"

#include <algorithm>

namespace tenon::core {
namespace {

constexpr size_t first_carried = 2;

Facts without_contents(Facts facts) {
  facts.constant = nullptr;
  facts.elements = nullptr;
  return facts;
}

/// Loosens what is assumed of a carried value until it also holds of the next trip's. `initial`
/// tells the dimensions that have been given up already. Returns whether anything changed.
bool loosen(Facts& assumed, const Facts& next, const Facts& initial) {
  const Facts both = either(assumed, next);
  if (both.ranked != assumed.ranked || both.item_ranks != assumed.item_ranks) {
    assumed = both;
    return true;
  }
  bool changed = false;
  for (size_t axis = 0; axis < assumed.shape.size(); ++axis) {
    if (assumed.shape[axis] != initial.shape[axis]) continue;
    changed = changed || assumed.shape[axis] != both.shape[axis];
    assumed.shape[axis] = both.shape[axis];
  }
  return changed;
}

/// A dimension that varies has one symbol in the body, but its size after the last trip is not its
/// size during any.
Facts after_last_trip(const Facts& assumed, const Facts& initial) {
  return either(assumed, initial);
}

Facts stacked(const Facts& item, Dim trips) {
  if (item.container != Container::tensor) invalid("a scan output must be a tensor");
  Facts result{.dtype = item.dtype, .ranked = item.ranked, .shape = item.shape};
  check_rank(item.shape.size() + 1);
  if (item.ranked) result.shape.insert(result.shape.begin(), trips);
  return result;
}

Dim trip_limit(const Facts& count) {
  const std::optional<Shape> elements = count.integers();
  return elements && elements->size() == 1 ? max(elements->front(), 0) : Dim::unknown();
}

size_t check_loop(const Node& node) {
  if (node.bodies.size() != 1) invalid("it needs a body");
  const Graph& body = node.bodies[0];
  if (node.inputs.size() < first_carried + node.capture_count ||
      body.inputs.size() != node.inputs.size()) {
    invalid("it has {} inputs but its body has {}", node.inputs.size() - node.capture_count,
            body.inputs.size() - node.capture_count);
  }
  const size_t carried = node.inputs.size() - first_carried - node.capture_count;
  if (node.outputs.size() < carried || body.outputs.size() != node.outputs.size() + 1) {
    invalid("it carries {} values and has {} outputs, but its body has {}", carried,
            node.outputs.size(), body.outputs.size());
  }
  for (size_t i = 0; i < carried; ++i) {
    if (!node.inputs[first_carried + i]) invalid("input {} is missing", first_carried + i);
  }
  if (!node.inputs[0] && !node.inputs[1])
    invalid("it has no trip count and no condition to end it");
  require_single(node.inputs[0], TENON_INT64, "the trip count");
  require_single(node.inputs[1], TENON_BOOL, "the condition");
  return carried;
}

size_t loop_depth(const Graph& graph) {
  size_t depth = 0;
  for (const Node& node : graph.nodes) {
    for (const Graph& body : node.bodies) {
      depth = std::max(depth, loop_depth(body) + (node.is("Loop") ? 1 : 0));
    }
  }
  return depth;
}

void forget_dims(Facts& facts) {
  std::ranges::generate(facts.shape, Dim::unknown);
}

/// What holds on the first trip, less its dimensions and less what an `earlier` examination of the
/// body gave up. One pass then nearly always confirms it.
Facts loose_start(Facts initial, const Facts& earlier) {
  forget_dims(initial);
  if (!earlier.ranked) forget_rank(initial);
  return initial;
}

/// Starts from what holds on the first trip, and loosens that until it holds on all.
void infer_body(Node& node, size_t carried, Workspace& workspace) {
  Graph& body = node.bodies[0];
  body.inputs[0]->facts = body.inputs[0]->hint = Facts::of(TENON_INT64, {});
  body.inputs[1]->facts = body.inputs[1]->hint = Facts::of(TENON_BOOL, {});
  const bool is_loose = nests_many_loops(body);
  for (size_t i = first_carried; i < first_carried + carried; ++i) {
    const Facts initial = without_contents(node.inputs[i]->facts);
    body.inputs[i]->facts = is_loose ? loose_start(initial, body.inputs[i]->facts) : initial;
    body.inputs[i]->hint = without_contents(node.inputs[i]->hint);
  }
  bind_captures(node, body);
  const InBody nested(workspace);
  bool changed = true;
  for (size_t pass = 1; changed; ++pass) {
    infer(body, workspace);
    changed = false;
    for (size_t i = first_carried; i < first_carried + carried; ++i) {
      changed |= loosen(body.inputs[i]->facts, body.outputs[i - 1]->facts, node.inputs[i]->facts);
    }
    for (size_t i = first_carried; changed && i < first_carried + carried; ++i) {
      if (pass == most_exact_passes) forget_dims(body.inputs[i]->facts);
      if (pass == 2 * most_exact_passes) forget_rank(body.inputs[i]->facts);
    }
  }
  require_single(body.outputs[0], TENON_BOOL, "the body's condition");
}

void infer_loop(Node& node, Workspace& workspace) {
  const size_t carried = check_loop(node);
  infer_body(node, carried, workspace);
  const Graph& body = node.bodies[0];
  const bool is_counted = node.inputs[0] && !node.inputs[1];
  const Dim trips = is_counted ? trip_limit(node.inputs[0]->facts) : Dim::unknown();
  const Dim likely_trips = is_counted ? trip_limit(node.inputs[0]->hint).value_or(1) : 1;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Value& output = *node.outputs[i];
    const Value& inner = i < carried ? *body.inputs[first_carried + i] : *body.outputs[i + 1];
    output.facts = i < carried ? after_last_trip(inner.facts, node.inputs[first_carried + i]->facts)
                               : stacked(inner.facts, trips);
    output.hint = i < carried ? inner.hint : stacked(inner.hint, likely_trips);
  }
}

}  // namespace

bool nests_many_loops(const Graph& body) {
  return loop_depth(body) >= 3;
}

void forget_rank(Facts& facts) {
  facts = {.dtype = facts.dtype, .container = facts.container};
}

Op loop_op() {
  return {.name = "Loop",
          .inputs = {0, Arity::many},
          .outputs = {1, Arity::many},
          .run_by_core = true,
          .infer_bodies = infer_loop};
}

}  // namespace tenon::core
