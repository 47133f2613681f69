// Moves a constant factor from a MatMul's rearranged operands to its result.
//
// Attention scales its queries and keys after splitting them into heads. There the factor costs a
// pass of its own and stops the MatMul from reading them where they lie; after it, it is an
// epilogue or joins the mask.
#include <cmath>

#include "core/ops/op.hpp"
#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// A factor far from 1 may be what keeps the sums within range.
constexpr double most_factor = 256;

/// Replaces an operand that is scaled by what was scaled, and returns the factor; else 1.
double take_factor(Rewriter& rewriter, ValuePtr& operand) {
  const Node* scaling = rewriter.producer(operand, "Mul");
  if (scaling == nullptr || rewriter.use_count(operand) != 1) return 1;
  for (const size_t i : {0, 1}) {
    const Node* move = rewriter.producer(scaling->inputs[i]);
    const double factor = scalar_beside(scaling->inputs[1 - i], scaling->inputs[i]).value_or(0);
    const bool is_modest = std::abs(factor) <= most_factor && std::abs(factor) >= 1 / most_factor;
    if (move == nullptr || !move->op->regions || !is_modest) continue;
    operand = scaling->inputs[i];
    return factor;
  }
  return 1;
}

}  // namespace

Replacement scale_after_product(Rewriter& rewriter, Node& node) {
  if (!node.is("MatMul") || node.outputs[0]->dtype() != TENON_FLOAT32) return std::nullopt;
  Values operands = node.inputs;
  double factor = 1;
  for (ValuePtr& operand : operands) factor *= take_factor(rewriter, operand);
  if (operands == node.inputs) return std::nullopt;
  const ValuePtr product = rewriter.add("MatMul", operands, node.attributes);
  rewriter.set_origin(node.name + "/scale", "Mul");
  return Values{rewriter.add("Mul", {product, Builder::scalar(TENON_FLOAT32, factor)})};
}

}  // namespace tenon::core
