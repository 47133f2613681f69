// Converts control flow, sequences and optionals, and tells each body what it is fed.
#include "core/error.hpp"
#include "core/import/onnx/conversions.hpp"
#include "core/import/onnx/tensor_reader.hpp"
#include "core/ops/control/control.hpp"

namespace tenon::core::onnx {
namespace {

/// Among the inputs of a Loop and of its body. The body's outputs have no trip count before them.
constexpr size_t first_carried = 2;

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

bool changes_a_rank(const Graph& body, size_t input_count) {
  for (size_t i = first_carried; i < input_count && i <= body.outputs.size(); ++i) {
    const Facts& before = body.inputs[i]->facts;
    const Facts& after = body.outputs[i - 1]->facts;
    if (before.ranked && after.ranked && before.rank() != after.rank()) return true;
  }
  return false;
}

/// Forgets the rank of each carried value that the body may give back with another one. Returns
/// whether there was any.
bool forget_changing_ranks(const Graph& body, std::vector<Facts>& inputs) {
  bool forgot = false;
  for (size_t i = first_carried; i < inputs.size() && i <= body.outputs.size(); ++i) {
    const Facts& next = body.outputs[i - 1]->facts;
    if (!inputs[i].ranked || (next.ranked && next.rank() == inputs[i].rank())) continue;
    forget_rank(inputs[i]);
    forgot = true;
  }
  return forgot;
}

/// Ops are lowered with the ranks that they see, so a body is read again once a rank that it was
/// given proves false. A rank that is only unproven is kept if the body cannot do without it.
Graph read_loop_body(Call& call, std::vector<Facts> inputs) {
  const BodyReader read = call.take_body("body");
  Graph body = read(call.builder, inputs);
  for (size_t pass = 1; forget_changing_ranks(body, inputs); ++pass) {
    try {
      if (nests_many_loops(body)) unsupported("it changes a value's rank around many nested loops");
      for (size_t i = first_carried; i < inputs.size() && pass == most_exact_passes; ++i) {
        forget_rank(inputs[i]);
      }
      body = read(call.builder, inputs);
    } catch (const Error& error) {
      if (error.status() != TENON_ERROR_UNSUPPORTED || changes_a_rank(body, inputs.size())) throw;
      break;
    }
  }
  return body;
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
  if (call.inputs.size() < first_carried) call.inputs.resize(first_carried);
  std::vector<Facts> inputs = {Facts::of(TENON_INT64, {}), Facts::of(TENON_BOOL, {})};
  for (size_t i = first_carried; i < call.inputs.size(); ++i) {
    inputs.push_back(carried(call.input(i)->facts));
  }
  std::vector<Graph> bodies;
  bodies.push_back(read_loop_body(call, std::move(inputs)));
  return call.add(std::move(bodies));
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

/// ONNX says that `keepdims` is ignored when `split` is given, but PyTorch exports `unbind` as a
/// split of 1 without `keepdims`, and ONNX Runtime drops the axis for it.
Values convert_split_to_sequence(Call& call) {
  const bool drops_axis = call.attributes.has("keepdims") && !call.attributes.flag("keepdims");
  if (drops_axis && call.inputs.size() == 2 && call.inputs[1]) {
    const TensorPtr& split = call.inputs[1]->constant();
    if (split && split->dims().empty() && split->integer(0) == 1) call.inputs.pop_back();
  }
  return call.add();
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
