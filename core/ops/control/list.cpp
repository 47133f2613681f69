// The list of the ops in this folder, and what their rules share.
#include <bit>

#include "core/ops/control/control.hpp"

namespace tenon::core {

void add_control_ops(Ops& ops) {
  ops.push_back(if_op());
  ops.push_back(loop_op());
  ops.push_back(subgraph_op());
  add_sequence_ops(ops);
  add_optional_ops(ops);
}

void bind_captures(const Node& node, Graph& body) {
  for (size_t back = 1; back <= node.capture_count; ++back) {
    const Value& outer = *node.inputs[node.inputs.size() - back];
    Value& inner = *body.inputs[body.inputs.size() - back];
    inner.facts = outer.facts;
    inner.hint = outer.hint;
  }
}

void require_single(const ValuePtr& value, DType dtype, std::string_view role) {
  if (!value) return;
  const Facts& facts = value->facts;
  if (facts.container != Container::tensor || facts.dtype != dtype ||
      (facts.ranked && conflict(product(facts.shape), 1))) {
    invalid("{} must be a single {}", role, dtype_name(dtype));
  }
}

uint32_t possible_ranks(const Facts& tensor) {
  return tensor.ranked ? 1U << tensor.rank() : UINT32_MAX;
}

std::optional<size_t> item_rank(const Facts& container) {
  if (!std::has_single_bit(container.item_ranks)) return std::nullopt;
  return std::countr_zero(container.item_ranks);
}

}  // namespace tenon::core
