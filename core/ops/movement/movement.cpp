// Reads the movement ops' operands and makes their regions.
#include "core/ops/movement/movement.hpp"

#include "core/raster/algebra.hpp"

namespace tenon::core {

sdk::PerAxis strides_of(const Shape& shape) {
  sdk::PerAxis strides{};
  Dim stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride.value();
    stride = stride * shape[axis];
  }
  return strides;
}

Region box_region(size_t source, const Shape& extents, const sdk::PerAxis& source_strides,
                  const sdk::PerAxis& target_strides) {
  Region region{.source = static_cast<int32_t>(source)};
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    region.axes.push_back({extents[axis].value(), source_strides[axis], target_strides[axis]});
  }
  return region;
}

std::optional<Shape> integer_list(const RuleContext& context, size_t input, std::string_view role) {
  const Facts& facts = context.input(input);
  if (facts.ranked && facts.rank() > 1) {
    invalid("{} has the shape {} but must be a list", role, to_string(facts.shape));
  }
  return facts.integers();
}

AxisSet to_set(const AxisList& axes) {
  AxisSet set;
  for (const size_t axis : axes) set.set(axis);
  return set;
}

std::optional<Shape> elements_by_regions(RuleContext& context) {
  const Op& op = *context.node().op;
  std::vector<Shape> sources;
  for (size_t i = 0; i < context.input_count(); ++i) {
    if (context.has_input(i) && !context.input(i).is_small()) return std::nullopt;
    sources.push_back(context.has_input(i) ? context.integers(i).value_or(Shape()) : Shape());
    const bool shaping = i < 64 && (op.shaping_inputs & inputs_at(i)) != 0;
    if (shaping && !all_known(sources.back())) return std::nullopt;
  }
  Shape result(static_cast<size_t>(product(context.output(0).shape).value()));
  if (result.empty()) return result;
  for (const Region& region : op.regions(context, 0)) {
    const Shape& source = sources[static_cast<size_t>(region.source)];
    for_each_element(region, [&](int64_t from, int64_t to) {
      result[static_cast<size_t>(to)] = source[static_cast<size_t>(from)];
    });
  }
  return result;
}

}  // namespace tenon::core
