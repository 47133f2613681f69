// The gathers and scatters. The indices' values are for kernels to check.
#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"

namespace tenon::core {
namespace {

void gather_types(RuleContext& context) {
  context.require_dtype(1, {TENON_INT32, TENON_INT64});
}

void scatter_types(RuleContext& context) {
  gather_types(context);
  context.require_same_dtype({0, 2});
  context.attributes().choice("reduction", {"none", "add", "mul", "max", "min"});
}

void gather_shapes(RuleContext& context) {
  Shape output = context.shape(0);
  const auto place = output.erase(output.begin() + static_cast<ptrdiff_t>(axis_attribute(context)));
  output.insert(place, context.shape(1).begin(), context.shape(1).end());
  context.set_shape(0, std::move(output));
}

std::optional<Shape> gather_elements(RuleContext& context) {
  if (!context.input(0).is_small() || !context.input(1).is_small()) return std::nullopt;
  const std::optional<Shape> data = context.integers(0);
  const std::optional<Dims> indices = context.known_integers(1);
  if (!data || !indices) return std::nullopt;
  const Dims dims = to_dims(context.shape(0));
  const size_t axis = axis_attribute(context);
  const int64_t size = dims[axis];
  const int64_t inner = product(context.shape(0), axis + 1).value();
  Shape picked;
  for (auto block = data->begin(); block != data->end(); block += size * inner) {
    for (const int64_t index : *indices) {
      if (index < -size || index >= size) return std::nullopt;
      const auto first = block + (index < 0 ? index + size : index) * inner;
      picked.insert(picked.end(), first, first + inner);
    }
  }
  return picked;
}

/// The indices' shape, which may exceed the data's only along the axis.
const Shape& element_indices_shape(const RuleContext& context) {
  const Shape& data = context.shape(0);
  const Shape& indices = context.shape(1, data.size(), "the index tensor");
  const size_t indexed_axis = axis_attribute(context);
  for (size_t axis = 0; axis < data.size(); ++axis) {
    if (axis != indexed_axis && indices[axis].value_or(0) > data[axis].value_or(INT64_MAX)) {
      invalid("the indices, {}, exceed the data, {}, along axis {}", to_string(indices),
              to_string(data), axis);
    }
  }
  return indices;
}

/// The shape of the slices that rows of indices pick; nothing if the rows' length is unknown.
std::optional<Shape> picked_slices_shape(const RuleContext& context, size_t batch_rank) {
  const Shape& data = shape_from_rank(context, 0, batch_rank + 1, "the data");
  Shape shape = shape_from_rank(context, 1, batch_rank + 1, "the index tensor");
  for (size_t axis = 0; axis < batch_rank; ++axis) {
    shape[axis] = agreed(shape[axis], data[axis], "a batch dimension of the indices");
  }
  if (!shape.back().known()) return std::nullopt;
  const auto length = static_cast<size_t>(shape.back().value());
  if (length > data.size() - batch_rank) {
    invalid("an index has {} coordinates but the data has {} axes to index", length,
            data.size() - batch_rank);
  }
  shape.pop_back();
  shape.insert(shape.end(), data.begin() + static_cast<ptrdiff_t>(batch_rank + length), data.end());
  return shape;
}

void gather_nd_shapes(RuleContext& context) {
  const auto shape = picked_slices_shape(context, count_attribute(context, "batch_dims", 0));
  if (shape) context.set_shape(0, *shape);
}

void scatter_elements_shapes(RuleContext& context) {
  require_shape(context, 2, element_indices_shape(context), "the update tensor");
  context.set_shape(0, context.shape(0));
}

void scatter_nd_shapes(RuleContext& context) {
  if (const auto shape = picked_slices_shape(context, 0)) {
    require_shape(context, 2, *shape, "the update tensor");
  }
  context.set_shape(0, context.shape(0));
}

}  // namespace

void add_gather_scatter_ops(Ops& ops) {
  ops.push_back({
      .name = "Gather",
      .inputs = {2, 2},
      .defaults = {{"axis", 0}},
      .types = gather_types,
      .shapes = gather_shapes,
      .elements = gather_elements,
  });
  ops.push_back({
      .name = "GatherElements",
      .inputs = {2, 2},
      .defaults = {{"axis", 0}},
      .types = gather_types,
      .shapes = [](RuleContext& context) { context.set_shape(0, element_indices_shape(context)); },
  });
  ops.push_back({
      .name = "GatherND",
      .inputs = {2, 2},
      .defaults = {{"batch_dims", 0}},
      .types = gather_types,
      .shapes = gather_nd_shapes,
  });
  ops.push_back({
      .name = "ScatterElements",
      .inputs = {3, 3},
      .defaults = {{"axis", 0}, {"reduction", "none"}},
      .types = scatter_types,
      .shapes = scatter_elements_shapes,
  });
  ops.push_back({
      .name = "ScatterND",
      .inputs = {3, 3},
      .defaults = {{"reduction", "none"}},
      .types = scatter_types,
      .shapes = scatter_nd_shapes,
  });
}

}  // namespace tenon::core
