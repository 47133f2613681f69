// Shape and Size, which read a tensor's dimensions and not its elements.
#include <algorithm>

#include "core/ops/movement/movement.hpp"

namespace tenon::core {
namespace {

void makes_int64(RuleContext& context) {
  context.set_dtype(0, TENON_INT64);
}

Shape selected_dimensions(const RuleContext& context) {
  const Shape& shape = context.shape(0);
  const int64_t rank = std::ssize(shape);
  const auto position = [&](std::string_view name) {
    const int64_t axis = context.attributes().integer(name);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = position("start");
  return {shape.begin() + start, shape.begin() + std::max(start, position("end"))};
}

void shape_shapes(RuleContext& context) {
  if (!context.input(0).ranked) return context.set_rank(0, 1);
  context.set_shape(0, {std::ssize(selected_dimensions(context))});
}

std::optional<Shape> size_elements(RuleContext& context) {
  if (!context.input(0).ranked) return std::nullopt;
  return Shape{product(context.shape(0))};
}

}  // namespace

void add_shape_ops(Ops& ops) {
  ops.push_back({.name = "Shape",
                 .defaults = {{"start", 0}, {"end", INT64_MAX}},
                 .reads_only_shapes = true,
                 .takes_unranked = true,
                 .types = makes_int64,
                 .shapes = shape_shapes,
                 .elements = selected_dimensions});
  ops.push_back({.name = "Size",
                 .reads_only_shapes = true,
                 .takes_unranked = true,
                 .types = makes_int64,
                 .shapes = [](RuleContext& context) { context.set_shape(0, {}); },
                 .elements = size_elements});
}

}  // namespace tenon::core
