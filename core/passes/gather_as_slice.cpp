// Writes a Gather at one constant index as Slice and Squeeze, whose regions compose with their
// neighbours' and often need no copy.
#include "core/ops/rule_context.hpp"
#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {

Replacement gather_as_slice(Rewriter& rewriter, Node& node) {
  // Shape arithmetic is not run with the data, and there one node is cheaper than two.
  if (!node.is("Gather") || node.inputs[0]->facts.elements) return std::nullopt;
  const Facts& data = node.inputs[0]->facts;
  if (!data.ranked || !node.inputs[1]->facts.shape.empty()) return std::nullopt;
  const std::optional<Dims> indices = constant_integers(node.inputs[1]);
  if (!indices) return std::nullopt;
  const int64_t index = indices->front();
  const int64_t axis = node.attributes.integer("axis");
  // An index that turns out to be out of range gives an empty slice, which Squeeze refuses.
  const int64_t length = data.shape[normalise_axis(axis, data.rank())].value_or(INT32_MAX);
  if (index < -length || index >= length) return std::nullopt;

  const ValuePtr axes = Builder::integers({axis});
  const ValuePtr end = Builder::integers({index == -1 ? INT64_MAX : index + 1});
  const ValuePtr slice =
      rewriter.add("Slice", {node.inputs[0], Builder::integers({index}), end, axes});
  return Values{rewriter.add("Squeeze", {slice, axes})};
}

}  // namespace tenon::core
