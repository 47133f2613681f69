// Makes values and describes nodes.
#include "core/graph/graph.hpp"

#include "core/error.hpp"
#include "core/graph/op_definition.hpp"

namespace tenon::core {
namespace {

/// The first axis is taken for a batch of one, the second of an image for its colours, the rest of
/// an image for its sides, and anything else for a length.
int64_t default_hint(size_t axis, size_t rank) {
  if (axis == 0) return 1;
  if (rank == 4) return axis == 1 ? 3 : 224;
  return 64;
}

}  // namespace

ValuePtr make_constant(TensorPtr tensor, std::string name) {
  const Facts facts = Facts::of(std::move(tensor));
  return std::make_shared<Value>(Value{std::move(name), facts, facts});
}

ValuePtr make_input(Facts facts, std::string name) {
  Facts hint = complete_hint(facts);
  auto input = std::make_shared<Value>(Value{std::move(name), std::move(facts), std::move(hint)});
  bound_sizes(*input);
  return input;
}

Facts complete_hint(Facts facts) {
  if (facts.container != Container::tensor) return facts;
  if (!facts.ranked) facts.shape = {1, 64};
  facts.ranked = true;
  for (size_t axis = 0; axis < facts.shape.size(); ++axis) {
    facts.shape[axis] = facts.shape[axis].value_or(default_hint(axis, facts.shape.size()));
  }
  return facts;
}

void bound_sizes(Value& value) {
  if (is_possible_shape(to_dims(value.hint.shape))) return;
  const Dims least = least_dims(value.facts.shape);
  checked_byte_size(value.dtype(), least);
  value.hint = Facts::of(value.dtype(), to_shape(least));
}

bool Node::has_lowering() const {
  return quantised || op->lower;
}

bool Node::is(std::string_view op_name) const {
  return op->name == op_name;
}

std::string Node::describe() const {
  return fmt::format("node \"{}\" ({})", name, sources.empty() ? op->name : sources);
}

}  // namespace tenon::core
