// The order of the rewrites for quantised models.
#include "core/passes/quantised/fold_quantisation.hpp"

#include <algorithm>

#include "core/ops/op.hpp"
#include "core/passes/quantised/rules.hpp"

namespace tenon::core {
namespace {

bool mentions_quantisation(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) {
    return node.op->name.find("Linear") != std::string::npos ||
           std::any_of(node.bodies.begin(), node.bodies.end(), mentions_quantisation);
  });
}

/// Weights that no node took as integers become floats, and what is made from them is folded.
Replacement fold_remaining_weights(Rewriter& rewriter, Node& node) {
  const auto is_variable = [](const ValuePtr& input) { return input && !input->constant(); };
  if (node.quantised || node.op->run_by_core || node.inputs.empty() ||
      std::any_of(node.inputs.begin(), node.inputs.end(), is_variable)) {
    return std::nullopt;
  }
  return propagate_constants(rewriter, node);
}

}  // namespace

std::optional<Quantised> before_dequantising(Rewriter& rewriter, const ValuePtr& value) {
  const Node* node = value ? rewriter.producer(value, "DequantizeLinear") : nullptr;
  const std::optional<Quantisation> quantisation = node ? Quantisation::of(*node) : std::nullopt;
  if (!quantisation) return std::nullopt;
  return Quantised{node->inputs[0], *quantisation};
}

bool dequantises_weights(const Node& node) {
  return node.is("DequantizeLinear") && node.inputs[0]->dtype() != TENON_INT32 &&
         node.inputs[0]->facts.shape.size() >= 2;
}

void fold_quantisation(Graph& graph, Workspace& workspace) {
  if (!mentions_quantisation(graph)) return;
  for (const auto rule : {spell_out_integer_op, recognise_dynamic_product, move_integers,
                          gather_before_dequantising, quantise_earlier, recognise_linear}) {
    Rewriter::apply(graph, workspace, rule);
  }
  Rewriter::apply(graph, workspace, merge_projections(graph));
  Rewriter::apply(graph, workspace, absorb_quantise);
  Rewriter::apply(graph, workspace, absorb_dequantised_weight);
  Rewriter::apply(graph, workspace, fold_zero_pad);
  // From here on, and so also when the scheduler lowers a quantised node that nobody takes.
  workspace.keeps_quantised_weights = false;
  Rewriter::apply(graph, workspace, fold_remaining_weights);
}

}  // namespace tenon::core
