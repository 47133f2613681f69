// Tile, Expand and ConstantOfShape, which read elements more than once.
#include "core/ops/movement/movement.hpp"

namespace tenon::core {
namespace {

void takes_int64_counts(RuleContext& context) {
  context.require_dtype(1, {TENON_INT64});
}

void require_no_negative(const Shape& counts, std::string_view role) {
  for (const Dim count : counts) {
    if (count.value_or(0) < 0) invalid("{} holds {}, which is negative", role, count.value());
  }
}

void tile_shapes(RuleContext& context) {
  Shape shape = context.shape(0);
  const std::optional<Shape> repeats = integer_list(context, 1, "repeats");
  if (!repeats) return context.set_rank(0, shape.size());
  if (repeats->size() != shape.size()) {
    invalid("repeats has {} values but the input has rank {}", repeats->size(), shape.size());
  }
  require_no_negative(*repeats, "repeats");
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * (*repeats)[axis];
  context.set_shape(0, std::move(shape));
}

Regions tile_regions(RuleContext& context, size_t /*output*/) {
  const Shape& input = context.shape(0);
  const Shape& output = context.output(0).shape;
  const sdk::PerAxis source_strides = strides_of(input);
  const sdk::PerAxis target_strides = strides_of(output);
  Region region;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t length = input[axis].value();
    region.axes.push_back({output[axis].value() / length, 0, length * target_strides[axis]});
    region.axes.push_back({length, source_strides[axis], target_strides[axis]});
  }
  return {std::move(region)};
}

void expand_shapes(RuleContext& context) {
  const std::optional<Shape> request = integer_list(context, 1, "the new shape");
  if (!request) return;
  require_no_negative(*request, "the new shape");
  context.set_shape(0, context.broadcast(context.shape(0), *request));
}

Regions expand_regions(RuleContext& context, size_t /*output*/) {
  const Shape& input = context.shape(0);
  const Shape& output = context.output(0).shape;
  const sdk::PerAxis input_strides = strides_of(input);
  sdk::PerAxis strides{};
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (input[axis] != 1) strides[output.size() - input.size() + axis] = input_strides[axis];
  }
  return {box_region(0, output, strides, strides_of(output))};
}

Values lower_constant_of_shape(Builder& builder, const Node& node) {
  ValuePtr value = Builder::scalar(TENON_FLOAT32, 0);
  if (node.attributes.has("value")) {
    const TensorPtr& given = node.attributes.tensor("value");
    if (given->count() != 1) invalid("value has {} elements but must have one", given->count());
    value = make_constant(Tensor::reshaped(given, {}));
  }
  return {builder.add("Expand", {value, node.inputs[0]})};
}

}  // namespace

void add_repeat_ops(Ops& ops) {
  ops.push_back({.name = "Tile",
                 .inputs = {2, 2},
                 .shaping_inputs = inputs_at(1),
                 .types = takes_int64_counts,
                 .shapes = tile_shapes,
                 .elements = elements_by_regions,
                 .regions = tile_regions});
  ops.push_back({.name = "Expand",
                 .inputs = {2, 2},
                 .shaping_inputs = inputs_at(1),
                 .types = takes_int64_counts,
                 .shapes = expand_shapes,
                 .elements = elements_by_regions,
                 .regions = expand_regions});
  ops.push_back({.name = "ConstantOfShape",
                 .other_attributes = {"value"},
                 .always_lower = true,
                 .lower = lower_constant_of_shape});
}

}  // namespace tenon::core
