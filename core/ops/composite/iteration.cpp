// Scan and SequenceMap, which are Loops around their bodies.
#include <numeric>

#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

/// The node's one body, once it is seen to fit the node.
const Graph& checked_body(const Node& node) {
  if (node.bodies.size() != 1) invalid("it must have one body");
  const Graph& body = node.bodies[0];
  if (body.inputs.size() != node.inputs.size() || body.outputs.size() != node.outputs.size()) {
    invalid("it has {} inputs and {} outputs, but its body has {} and {}",
            node.inputs.size() - node.capture_count, node.outputs.size(),
            body.inputs.size() - node.capture_count, body.outputs.size());
  }
  return body;
}

/// Gets the trip's number and the states; returns the next states, then any results to stack.
using Trip = std::function<Values(const Lowering&, const Term&, const Values&)>;

Values counted_loop(const Lowering& g, const Term& trips, const Values& states, const Trip& trip) {
  Node loop{.op = find_builtin_op("Loop"), .inputs = {g.compute(trips).value(), nullptr}};
  std::vector<Facts> facts = {Facts::of(TENON_INT64, {}), Facts::of(TENON_BOOL, {})};
  for (const ValuePtr& state : states) {
    loop.inputs.push_back(state);
    facts.push_back(state->facts);
  }
  loop.bodies.push_back(g.builder().body(facts, [&](Builder& inner, const Values& inputs) {
    Values outputs =
        trip(Lowering(inner, g.node()), inputs[0], Values(inputs.begin() + 2, inputs.end()));
    outputs.insert(outputs.begin(), inputs[1]);
    return outputs;
  }));
  loop.outputs = new_values(loop.bodies[0].outputs.size() - 1);
  return g.builder().add(std::move(loop));
}

/// The greatest of the lengths, so that a shorter operand is an error where it runs out.
Term common_length(const Lowering& g, const Terms& lengths) {
  Term longest = lengths[0];
  for (size_t i = 1; i < lengths.size(); ++i) {
    const std::optional<double> first = lengths[0].number();
    const std::optional<double> other = lengths[i].number();
    if (first && other && first != other) {
      invalid("it scans inputs of the lengths {} and {}", *first, *other);
    }
    longest = g.compute(maximum(longest, lengths[i]));
  }
  return longest;
}

// ---- Scan --------------------------------------------------------------------------------------

/// A list attribute with a value for each scanned input or output; zeros if it is absent.
Dims per_operand(const Attributes& attributes, std::string_view name, size_t count) {
  const Dims& given = attributes.integers(name);
  if (given.empty()) return Dims(count);
  if (given.size() != count) {
    invalid("{} has {} values but must have {}", name, given.size(), count);
  }
  return given;
}

/// Moves the axis that the Loop stacked along, which is the first, to `axis`.
Term move_first_axis(const Lowering& g, const Term& x, int64_t axis) {
  if (axis == 0) return x;
  Dims order(x.facts().rank());
  std::iota(order.begin(), order.end(), 1);
  const size_t place = normalise_axis(axis, order.size());
  order.pop_back();
  order.insert(order.begin() + static_cast<ptrdiff_t>(place), 0);
  return g.transpose(x, order);
}

Terms lower_scan(const Lowering& g) {
  const Node& node = g.node();
  const Graph& body = checked_body(node);
  const auto scanned = static_cast<size_t>(count_attribute(g.attributes(), "num_scan_inputs"));
  const size_t own = node.inputs.size() - node.capture_count;
  if (scanned > own || own - scanned > node.outputs.size()) {
    invalid("num_scan_inputs is {}, which does not fit its inputs and outputs", scanned);
  }
  const size_t states = own - scanned;
  const size_t stacked = node.outputs.size() - states;
  const Dims input_axes = per_operand(g.attributes(), "scan_input_axes", scanned);
  const Dims reversed_inputs = per_operand(g.attributes(), "scan_input_directions", scanned);
  const Dims output_axes = per_operand(g.attributes(), "scan_output_axes", stacked);
  const Dims reversed_outputs = per_operand(g.attributes(), "scan_output_directions", stacked);

  Terms lengths;
  for (size_t i = 0; i < scanned; ++i) lengths.push_back(g.dim(g.input(states + i), input_axes[i]));
  const Term trips = common_length(g, lengths);
  const Values initial(node.inputs.begin(), node.inputs.begin() + static_cast<ptrdiff_t>(states));
  const auto step = [&](const Lowering& inner, const Term& trip, const Values& current) {
    Values inputs = node.inputs;
    std::copy(current.begin(), current.end(), inputs.begin());
    for (size_t i = 0; i < scanned; ++i) {
      const Term index = reversed_inputs[i] != 0 ? -1 - trip : trip;
      inputs[states + i] = inner.gather(inputs[states + i], input_axes[i], index).value();
    }
    return inner.builder().splice(body, inputs);
  };
  const Values results = counted_loop(g, trips, initial, step);

  Terms outputs(results.begin(), results.end());
  for (size_t i = 0; i < stacked; ++i) {
    Term& output = outputs[states + i];
    if (reversed_outputs[i] != 0) output = g.slice(output, 0, -1, INT64_MIN, -1);
    output = move_first_axis(g, output, output_axes[i]);
  }
  return outputs;
}

// ---- SequenceMap -------------------------------------------------------------------------------

Terms lower_sequence_map(const Lowering& g) {
  const Node& node = g.node();
  const Graph& body = checked_body(node);
  std::vector<size_t> mapped;
  Terms lengths;
  for (size_t i = 0; i < node.inputs.size() - node.capture_count; ++i) {
    if (i > 0 && node.inputs[i]->facts.container != Container::sequence) continue;
    mapped.push_back(i);
    lengths.push_back(g.op("SequenceLength", {node.inputs[i]}));
  }
  Values empty;
  for (const ValuePtr& output : body.outputs) {
    empty.push_back(g.op("SequenceEmpty", {}, {{"dtype", output->dtype()}}).value());
  }
  const auto step = [&](const Lowering& inner, const Term& trip, const Values& collected) {
    Values inputs = node.inputs;
    for (const size_t i : mapped) inputs[i] = inner.op("SequenceAt", {inputs[i], trip}).value();
    Values outputs = inner.builder().splice(body, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = inner.op("SequenceInsert", {collected[i], outputs[i]}).value();
    }
    return outputs;
  };
  const Values results = counted_loop(g, common_length(g, lengths), empty, step);
  return {results.begin(), results.end()};
}

}  // namespace

void add_iteration_ops(Ops& ops) {
  ops.push_back({.name = "Scan",
                 .inputs = {1, Arity::many},
                 .outputs = {1, Arity::many},
                 .other_attributes = {"num_scan_inputs", "scan_input_axes", "scan_input_directions",
                                      "scan_output_axes", "scan_output_directions"},
                 .always_lower = true,
                 .lower = lowering(lower_scan)});
  ops.push_back({.name = "SequenceMap",
                 .inputs = {1, Arity::many},
                 .outputs = {1, Arity::many},
                 .always_lower = true,
                 .lower = lowering(lower_sequence_map)});
}

}  // namespace tenon::core
