// Subgraph: several nodes that one kernel has claimed. Its rules are those of its parts.
#include <unordered_map>

#include "core/ops/control/control.hpp"
#include "core/ops/infer.hpp"

namespace tenon::core {
namespace {

/// Infers each part in turn and shows it to `visit`. Returns the facts of all the body's values.
std::unordered_map<const Value*, Facts> trace(const RuleContext& context,
                                              const std::function<void(RuleContext&)>& visit) {
  const Graph& body = context.node().bodies[0];
  std::unordered_map<const Value*, Facts> known;
  for (size_t i = 0; i < body.inputs.size(); ++i) known[body.inputs[i].get()] = context.input(i);
  Broadcaster broadcaster;
  for (const Node& part : body.nodes) {
    std::vector<const Facts*> inputs;
    std::vector<Facts> outputs;
    for (const ValuePtr& input : part.inputs)
      inputs.push_back(input ? &known[input.get()] : nullptr);
    for (const ValuePtr& output : part.outputs) {
      outputs.push_back({.dtype = output ? output->dtype() : TENON_FLOAT32});
    }
    RuleContext inner(part, inputs, outputs, context.phase(), broadcaster);
    try {
      infer_shapes(inner);
    } catch (const Error& error) {
      blame(part.describe(), error);
    }
    visit(inner);
    for (size_t i = 0; i < outputs.size(); ++i) known[part.outputs[i].get()] = outputs[i];
  }
  return known;
}

void subgraph_shapes(RuleContext& context) {
  auto known = trace(context, [](RuleContext&) {});
  const Values& outputs = context.node().bodies[0].outputs;
  for (size_t i = 0; i < outputs.size(); ++i) context.set_shape(i, known[outputs[i].get()].shape);
}

double subgraph_flops(RuleContext& context) {
  double flops = 0;
  trace(context, [&](RuleContext& part) { flops += count_flops(part); });
  return flops;
}

}  // namespace

Op subgraph_op() {
  return {.name = "Subgraph",
          .inputs = {0, Arity::many},
          .outputs = {1, Arity::many},
          .shapes = subgraph_shapes,
          .flops = subgraph_flops};
}

}  // namespace tenon::core
