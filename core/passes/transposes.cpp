// Makes one Transpose of two.
#include "core/passes/transposes.hpp"

#include <algorithm>

#include "core/ops/rule_context.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

const Node* ranked_transpose(Rewriter& rewriter, const ValuePtr& value) {
  const Node* transpose = rewriter.producer(value, "Transpose");
  return transpose != nullptr && transpose->inputs[0]->facts.ranked ? transpose : nullptr;
}

}  // namespace

Dims order_of(const Node& transpose) {
  const size_t rank = transpose.inputs[0]->facts.rank();
  const Dims& given = transpose.attributes.integers("perm");
  Dims order(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    const size_t from = given.empty() ? rank - 1 - axis : normalise_axis(given[axis], rank);
    order[axis] = static_cast<int64_t>(from);
  }
  return order;
}

ValuePtr add_transpose(Rewriter& rewriter, ValuePtr value, Dims order) {
  if (const Node* earlier = ranked_transpose(rewriter, value)) {
    const Dims first = order_of(*earlier);
    for (int64_t& axis : order) axis = first[static_cast<size_t>(axis)];
    value = earlier->inputs[0];
  }
  if (std::is_sorted(order.begin(), order.end())) return value;
  return rewriter.add("Transpose", {value}, {{"perm", order}});
}

Replacement merge_transposes(Rewriter& rewriter, Node& node) {
  if (!node.is("Transpose") || !node.outputs[0]->facts.ranked ||
      ranked_transpose(rewriter, node.inputs[0]) == nullptr) {
    return std::nullopt;
  }
  return Values{add_transpose(rewriter, node.inputs[0], order_of(node))};
}

}  // namespace tenon::core
