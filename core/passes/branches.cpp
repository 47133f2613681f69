// Replaces an If whose condition is a constant by the branch that it takes.
#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {

Replacement splice_known_branch(Rewriter& rewriter, Node& node) {
  if (!node.is("If")) return std::nullopt;
  const std::optional<Dims> condition = constant_integers(node.inputs[0]);
  if (!condition || condition->size() != 1) return std::nullopt;
  const Graph& branch = node.bodies[condition->front() != 0 ? 0 : 1];
  return rewriter.splice(branch, Values(node.inputs.begin() + 1, node.inputs.end()));
}

}  // namespace tenon::core
