// Converts the ops whose attributes are graphs or types, and tells each body what it is fed.
#include "core/error.hpp"
#include "core/import/onnx/conversions.hpp"
#include "core/import/onnx/tensor_reader.hpp"

namespace tenon::core::onnx {
namespace {

Values add_with_body(Call& call, const std::vector<Facts>& inputs) {
  std::vector<Graph> bodies;
  bodies.push_back(call.take_body("body")(call.builder, inputs));
  return call.add(std::move(bodies));
}

/// The dimensions of a loop's carried value may change from one iteration to the next.
Facts carried(Facts initial) {
  for (Dim& dim : initial.shape) dim = Dim::unknown();
  return initial;
}

Facts without_axis(Facts facts, int64_t axis) {
  if (!facts.ranked) return facts;
  const int64_t rank = std::ssize(facts.shape);
  if (axis < -rank || axis >= rank) invalid("scan axis {} is out of range for rank {}", axis, rank);
  facts.shape.erase(facts.shape.begin() + (axis < 0 ? axis + rank : axis));
  return facts;
}

Values add_scan(Call& call) {
  const int64_t scanned = call.attributes.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(call.inputs)) {
    invalid("num_scan_inputs is {} but it has {} inputs", scanned, call.inputs.size());
  }
  const size_t states = call.inputs.size() - static_cast<size_t>(scanned);
  const Dims& axes = call.attributes.integers("scan_input_axes");
  std::vector<Facts> inputs;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    Facts facts = call.input(i)->facts;
    if (i >= states) facts = without_axis(facts, i - states < axes.size() ? axes[i - states] : 0);
    inputs.push_back(std::move(facts));
  }
  return add_with_body(call, inputs);
}

/// In opset 8 every operand starts with a batch axis, so this is one Scan inside another.
Values add_batched_scan(Call& call) {
  if (call.inputs.empty() || call.inputs[0]) unsupported("sequence_lens is not supported");
  call.inputs.erase(call.inputs.begin());
  if (call.attributes.has("directions")) {
    call.attributes.set({"scan_input_directions", call.attributes.integers("directions")});
    call.attributes.erase("directions");
  }
  std::vector<Facts> samples;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    samples.push_back(without_axis(call.input(i)->facts, 0));
  }
  std::vector<Graph> bodies;
  bodies.push_back(call.builder.body(samples, [&](Builder& builder, const Values& inputs) {
    Call inner = call;
    inner.builder = builder;
    inner.inputs = inputs;
    return add_scan(inner);
  }));
  call.bodies.clear();
  call.attributes = {{"num_scan_inputs", call.inputs.size()}};
  return call.add(std::move(bodies));
}

}  // namespace

Values convert_if(Call& call) {
  std::vector<Graph> branches;
  branches.push_back(call.take_body("then_branch")(call.builder, {}));
  branches.push_back(call.take_body("else_branch")(call.builder, {}));
  return call.add(std::move(branches));
}

Values convert_loop(Call& call) {
  if (call.inputs.size() < 2) call.inputs.resize(2);
  std::vector<Facts> inputs = {Facts::of(TENON_INT64, {}), Facts::of(TENON_BOOL, {})};
  for (size_t i = 2; i < call.inputs.size(); ++i) inputs.push_back(carried(call.input(i)->facts));
  return add_with_body(call, inputs);
}

Values convert_scan(Call& call) {
  return call.opset < 9 ? add_batched_scan(call) : add_scan(call);
}

Values convert_sequence_map(Call& call) {
  std::vector<Facts> inputs;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    inputs.push_back(call.input(i)->facts);
    inputs.back().container = Container::tensor;
  }
  return add_with_body(call, inputs);
}

Values convert_optional(Call& call) {
  const auto type = call.types.extract("type");
  if (!call.inputs.empty() && call.inputs[0]) return call.add();
  if (!type) invalid(R"(it needs an input or the attribute "type")");
  const Names& containers = type.mapped().containers;
  const bool is_sequence = containers == Names{"sequence"};
  if (!containers.empty() && !is_sequence) {
    unsupported("an optional may hold only a tensor or a sequence of tensors");
  }
  call.attributes.set({"dtype", int64_t{to_dtype(type.mapped().element_type)}});
  call.attributes.set({"sequence", is_sequence});
  return call.add();
}

}  // namespace tenon::core::onnx
