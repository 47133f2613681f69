// Drops the nodes whose output is one of their inputs, bit for bit.
#include <algorithm>

#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

bool keeps_shape(const Node& node, const ValuePtr& input) {
  const Facts& output = node.outputs[0]->facts;
  return output.ranked && input->facts.ranked && output.shape == input->facts.shape;
}

bool steps_forward(const Node& slice) {
  if (!slice.input(4)) return true;
  const std::optional<Dims> steps = constant_integers(slice.input(4));
  return steps && std::all_of(steps->begin(), steps->end(), [](int64_t step) { return step > 0; });
}

bool keeps_axes(const Node& transpose) {
  if (!transpose.attributes.has("perm")) return transpose.inputs[0]->facts.shape.size() < 2;
  const Dims& order = transpose.attributes.integers("perm");
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if (order[axis] != static_cast<int64_t>(axis)) return false;
  }
  return true;
}

/// A request that only a run can check, such as [?, 4] for 3x4, keeps its node to check it.
bool asks_nothing_new(const Node& node) {
  if (!node.input(1)) return true;
  const std::optional<Shape> request = node.inputs[1]->facts.integers();
  const Shape& shape = node.inputs[0]->facts.shape;
  if (!request || all_known(*request)) return request.has_value();
  const auto fits = [](Dim asked, Dim dim) { return asked.known() || asked == dim; };
  return request->size() <= shape.size() &&
         std::equal(request->rbegin(), request->rend(), shape.rbegin(), fits);
}

/// Whether the output is this input, given that it has its shape.
bool passes_on(const Node& node, size_t i) {
  if (node.is("Concat")) return true;  // so the others are empty
  // Adding 0 would turn -0 into 0; only adding -0 changes no float.
  const double neutral_addend = sdk::is_float(node.inputs[i]->dtype()) ? -0.0 : 0.0;
  if (node.is("Add")) return is_filled_with(node.inputs[1 - i], neutral_addend);
  if (node.is("Mul")) return is_filled_with(node.inputs[1 - i], 1);
  if (i != 0) return false;
  if (node.is("Sub")) return is_filled_with(node.inputs[1], 0);
  if (node.is("Div")) return is_filled_with(node.inputs[1], 1);
  if (node.is("Pad")) return is_filled_with(node.inputs[1], 0);
  if (node.is("Slice")) return steps_forward(node);
  if (node.is("Transpose")) return keeps_axes(node);
  if (is_one_of(node, {"Sum", "Min", "Max"})) return node.inputs.size() == 1;
  return is_one_of(node,
                   {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Tile", "Split"}) &&
         asks_nothing_new(node);
}

}  // namespace

Replacement drop_no_op(Rewriter& /*rewriter*/, Node& node) {
  if (node.outputs.size() != 1) return std::nullopt;
  if (node.is("Cast") && node.outputs[0]->dtype() == node.inputs[0]->dtype()) return node.inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValuePtr& input = node.inputs[i];
    if (input && keeps_shape(node, input) && passes_on(node, i)) return Values{input};
  }
  return std::nullopt;
}

}  // namespace tenon::core
