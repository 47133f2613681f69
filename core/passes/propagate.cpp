// Carries what other rewrites have learnt of a node's inputs on to its outputs.
#include "core/ops/infer.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {

Replacement propagate_constants(Rewriter& rewriter, Node& node) {
  Workspace& workspace = rewriter.workspace();
  try {
    infer(node, workspace);
    if (node.outputs.size() == 1) {
      const Facts& facts = node.outputs[0]->facts;
      if (facts.elements && all_known(*facts.elements)) {
        const Dims numbers = to_dims(*facts.elements);
        return Values{
            make_constant(Tensor::of_integers(facts.dtype, to_dims(facts.shape), numbers))};
      }
    }
    return workspace.fold && !node.misfit ? workspace.fold(node) : std::nullopt;
  } catch (const Error& error) {
    blame(node.describe(), error);
  }
}

}  // namespace tenon::core
