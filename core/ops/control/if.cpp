// If: a condition, then what its two bodies capture.
#include "core/ops/control/control.hpp"
#include "core/ops/infer.hpp"

namespace tenon::core {
namespace {

/// The branch that the hint shapes take, or else the first.
const Graph& likely_branch(const Node& node) {
  const std::optional<Shape> condition = node.inputs[0]->hint.integers();
  return node.bodies[condition == Shape{0} ? 1 : 0];
}

void infer_if(Node& node, Workspace& workspace) {
  require_single(node.inputs[0], TENON_BOOL, "the condition");
  if (node.bodies.size() != 2) invalid("it needs a then_branch and an else_branch");
  const InBody nested(workspace);
  for (Graph& branch : node.bodies) {
    if (branch.inputs.size() != node.capture_count) invalid("a branch must have no inputs");
    if (branch.outputs.size() != node.outputs.size()) {
      invalid("it has {} outputs but a branch has {}", node.outputs.size(), branch.outputs.size());
    }
    bind_captures(node, branch);
    infer(branch, workspace);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Value& output = *node.outputs[i];
    output.facts = either(node.bodies[0].outputs[i]->facts, node.bodies[1].outputs[i]->facts);
    output.hint = likely_branch(node).outputs[i]->hint;
  }
}

}  // namespace

Op if_op() {
  return {.name = "If",
          .outputs = {1, Arity::many},
          .shaping_inputs = inputs_at(0),
          .run_by_core = true,
          .infer_bodies = infer_if};
}

}  // namespace tenon::core
