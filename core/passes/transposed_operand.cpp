// Lets MatMul swap the last two axes of its second operand, where that spares a Transpose the move
// of its innermost axis.
#include <algorithm>

#include "core/passes/rules.hpp"
#include "core/passes/transposes.hpp"

namespace tenon::core {

Replacement fold_transpose(Rewriter& rewriter, Node& node) {
  if (!node.is("MatMul")) return std::nullopt;
  const Node* transpose = rewriter.producer(node.inputs[1], "Transpose");
  const size_t rank = node.inputs[1]->facts.shape.size();
  if (transpose == nullptr || rank < 2 || !transpose->inputs[0]->facts.ranked) return std::nullopt;
  Dims order = order_of(*transpose);
  std::swap(order[rank - 2], order[rank - 1]);
  const bool moves_nothing = std::is_sorted(order.begin(), order.end());
  const bool keeps_rows = order.back() == std::ssize(order) - 1;
  if (!moves_nothing && !(keeps_rows && rewriter.use_count(node.inputs[1]) == 1))
    return std::nullopt;

  const ValuePtr source = transpose->inputs[0];
  if (moves_nothing) {
    node.sources = transpose->sources + "+" + node.sources;
    node.inputs[1] = source;
  } else {
    rewriter.set_origin(transpose->name, transpose->sources);
    node.inputs[1] = rewriter.add("Transpose", {source}, {{"perm", order}});
  }
  node.attributes.set({"transpose_b", !node.attributes.flag("transpose_b")});
  return std::nullopt;
}

}  // namespace tenon::core
