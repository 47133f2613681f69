// Applies type, shape and element rules, or a lowering where an op has no rules.
#include "core/ops/infer.hpp"

#include <algorithm>

#include "core/ops/op.hpp"

namespace tenon::core {
namespace {

/// The lowering's outputs, given inputs with these facts.
Values lower_aside(const Node& node, Values inputs, Workspace& workspace, Graph& scratch) {
  Node copy = node;
  copy.inputs = std::move(inputs);
  copy.expression.clear();
  return Builder(scratch, workspace).lower(copy);
}

/// Stand-ins keep the lowering from renaming the real inputs.
ValuePtr stand_in(const Facts& facts, const Facts& hint) {
  return std::make_shared<Value>(Value{.facts = facts, .hint = hint});
}

void infer_by_lowering(Node& node, Workspace& workspace) {
  Values inputs;
  for (const ValuePtr& input : node.inputs) {
    inputs.push_back(input ? stand_in(input->facts, input->hint) : nullptr);
  }
  // Folding here would compute on weights only to throw the results away.
  Workspace aside{.broadcaster = std::move(workspace.broadcaster), .depth = workspace.depth};
  Graph scratch;
  const Values results = lower_aside(node, std::move(inputs), aside, scratch);
  for (const Node& part : scratch.nodes) node.misfit = node.misfit ? node.misfit : part.misfit;
  workspace.broadcaster = std::move(aside.broadcaster);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.outputs[i]) continue;
    node.outputs[i]->facts = results[i]->facts;
    node.outputs[i]->hint = results[i]->hint;
    node.outputs[i]->facts.constant = nullptr;
  }
}

void shapes_by_lowering(RuleContext& context) {
  Values inputs;
  for (size_t i = 0; i < std::min(context.input_count(), context.node().op->inputs.most); ++i) {
    inputs.push_back(context.has_input(i) ? stand_in(context.input(i), context.input(i)) : nullptr);
  }
  Workspace workspace;
  Graph scratch;
  const Values results = lower_aside(context.node(), std::move(inputs), workspace, scratch);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] && results[i]->facts.ranked) context.set_shape(i, results[i]->facts.shape);
  }
}

void check_epilogue(const RuleContext& context) {
  for (size_t i = context.node().op->inputs.most; i < context.input_count(); ++i) {
    const Shape& result = context.output(0).shape;
    if (context.broadcast(result, context.shape(i)) != result) {
      invalid("the shape {} does not broadcast to {}", to_string(context.shape(i)),
              to_string(result));
    }
  }
}

void follow_elements(RuleContext& context, Facts& output) {
  const Op& op = *context.node().op;
  const bool has_epilogue = op.inputs.most != Arity::many && !context.node().expression.empty();
  if (!op.elements || has_epilogue || sdk::is_float(output.dtype) || !output.is_small()) return;
  std::optional<Shape> elements = op.elements(context);
  if (elements && product(output.shape) == std::ssize(*elements)) {
    if (op.reads_only_shapes) {
      for (Dim& element : *elements) element = element.as_size();
    }
    output.elements = std::make_shared<const Shape>(std::move(*elements));
  }
}

std::vector<Facts> apply_rules(Node& node, Facts Value::* which, Workspace& workspace) {
  const Phase phase = which == &Value::facts ? Phase::facts : Phase::hints;
  std::vector<const Facts*> inputs;
  bool ranked = true;
  for (const ValuePtr& input : node.inputs) {
    inputs.push_back(input ? &((*input).*which) : nullptr);
    ranked = ranked && (!input || inputs.back()->ranked);
  }
  const DType first = node.input(0) ? node.inputs[0]->dtype() : TENON_FLOAT32;
  std::vector<Facts> outputs(node.outputs.size(), Facts{.dtype = first});
  RuleContext context(node, inputs, outputs, phase, workspace.broadcaster);
  if (node.op->types) node.op->types(context);
  if (!ranked && !node.op->takes_unranked) return outputs;

  const std::vector<Facts> typed = outputs;
  try {
    node.op->shapes(context);
    for (const Facts& output : outputs) checked_byte_size(output.dtype, least_dims(output.shape));
    follow_elements(context, outputs[0]);
  } catch (const Error& error) {
    if (error.status() == TENON_ERROR_OUT_OF_MEMORY) throw;
    if (phase == Phase::facts && workspace.depth == 0) throw;
    if (phase == Phase::facts) node.misfit = std::make_shared<const Error>(error);
    return typed;
  }
  return outputs;
}

/// A hint never contradicts the facts, and is guessed where its own rule could not tell.
Facts reconcile(Facts hint, const Facts& facts) {
  if (!hint.ranked || (facts.ranked && facts.shape.size() != hint.shape.size())) hint = facts;
  hint.dtype = facts.dtype;
  for (size_t axis = 0; axis < facts.shape.size(); ++axis) {
    if (!facts.shape[axis].known() || hint.shape[axis] == facts.shape[axis]) continue;
    hint.shape[axis] = facts.shape[axis];
    hint.elements = nullptr;
  }
  return complete_hint(std::move(hint));
}

void infer_by_rules(Node& node, Workspace& workspace) {
  std::vector<Facts> facts = apply_rules(node, &Value::facts, workspace);
  std::vector<Facts> hints = apply_rules(node, &Value::hint, workspace);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.outputs[i]) continue;
    node.outputs[i]->hint = reconcile(std::move(hints[i]), facts[i]);
    node.outputs[i]->facts = std::move(facts[i]);
  }
}

}  // namespace

void infer(Node& node, Workspace& workspace) {
  node.misfit = nullptr;
  if (node.op->infer_bodies) {
    node.op->infer_bodies(node, workspace);
  } else if (node.op->shapes) {
    infer_by_rules(node, workspace);
  } else {
    infer_by_lowering(node, workspace);
  }
  for (const ValuePtr& output : node.outputs) {
    if (output) bound_sizes(*output);
  }
}

void infer(Graph& graph, Workspace& workspace) {
  for (Node& node : graph.nodes) {
    try {
      infer(node, workspace);
    } catch (const Error& error) {
      blame(node.describe(), error);
    }
  }
}

void infer_shapes(RuleContext& context) {
  const Op& op = *context.node().op;
  if (op.shapes) {
    op.shapes(context);
  } else {
    shapes_by_lowering(context);
  }
  check_epilogue(context);
}

double count_flops(RuleContext& context) {
  const Op& op = *context.node().op;
  if (op.flops) return op.flops(context);
  return op.regions ? 0 : static_cast<double>(product(context.output(0).shape).value());
}

void blame(std::string_view culprit, const Error& error) {
  if (std::string_view(error.what()).starts_with("node \"")) throw error;
  fail(error.status(), "{}: {}", culprit, error.what());
}

void blame_inputs(const Node& node, const Error& error) {
  const bool is_misfit = error.status() == TENON_ERROR_INVALID_MODEL;
  blame(node.describe(), is_misfit ? Error(TENON_ERROR_INVALID_INPUT, error.what()) : error);
}

}  // namespace tenon::core
