// The ops that pick elements by their values: TopK, NonZero and Unique.
#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"

namespace tenon::core {
namespace {

void top_k_types(RuleContext& context) {
  require_number(context, 0);
  context.require_dtype(1, {TENON_INT64});
  require_flags(context, {"largest", "sorted"});
  context.set_dtype(1, TENON_INT64);
}

void top_k_shapes(RuleContext& context) {
  Shape shape = context.shape(0);
  const size_t axis = axis_attribute(context);
  const Dim k = single_integer(context, 1, "k");
  if (k.value_or(0) < 0 || k.value_or(0) > shape[axis].value_or(INT64_MAX)) {
    invalid("k is {} but axis {} has {} elements", k.value(), axis, to_string({shape[axis]}));
  }
  shape[axis] = k;
  context.set_shape(1, shape);
  context.set_shape(0, std::move(shape));
}

void non_zero_shapes(RuleContext& context) {
  const Shape& input = context.shape(0);
  context.set_shape(0, {std::ssize(input), context.bound(product(input))});
}

void unique_types(RuleContext& context) {
  require_flags(context, {"sorted"});
  for (const size_t output : {1, 2, 3}) context.set_dtype(output, TENON_INT64);
}

void unique_shapes(RuleContext& context) {
  const bool has_axis = context.attributes().has("axis");
  Shape values = has_axis ? context.shape(0) : Shape{product(context.shape(0))};
  Dim& length = values[has_axis ? axis_attribute(context) : 0];
  context.set_shape(2, {length});
  length = context.bound(length);
  context.set_shape(1, {length});
  context.set_shape(3, {length});
  context.set_shape(0, values);
}

}  // namespace

void add_selection_ops(Ops& ops) {
  ops.push_back({
      .name = "TopK",
      .inputs = {2, 2},
      .outputs = {2, 2},
      .defaults = {{"axis", -1}, {"largest", 1}, {"sorted", 1}},
      .shaping_inputs = inputs_at(1),
      .types = top_k_types,
      .shapes = top_k_shapes,
  });
  ops.push_back({
      .name = "NonZero",
      .data_dependent = true,
      .types = [](RuleContext& context) { context.set_dtype(0, TENON_INT64); },
      .shapes = non_zero_shapes,
  });
  ops.push_back({
      .name = "Unique",
      .outputs = {1, 4},
      .defaults = {{"sorted", 1}},
      .other_attributes = {"axis"},
      .data_dependent = true,
      .types = unique_types,
      .shapes = unique_shapes,
  });
}

}  // namespace tenon::core
