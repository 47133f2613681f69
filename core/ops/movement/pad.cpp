// Pad: a border of a constant or of the tensor's own elements. A negative pad crops, and the border
// is then made from what is left.
#include <algorithm>

#include "core/limits/limits.hpp"
#include "core/ops/movement/movement.hpp"

namespace tenon::core {
namespace {

constexpr size_t value_input = 2;

enum class Mode : uint8_t { constant, edge, reflect, wrap };

Mode mode_of(const RuleContext& context) {
  return static_cast<Mode>(
      context.attributes().choice("mode", {"constant", "edge", "reflect", "wrap"}));
}

/// For every axis of the input.
struct Pads {
  Shape before;
  Shape after;
};

/// Nothing if it is not known which axes are padded.
std::optional<Pads> read_pads(const RuleContext& context) {
  const size_t rank = context.rank(0);
  AxisList axes;
  if (context.has_input(3)) {
    const std::optional<Shape> given = integer_list(context, 3, "axes");
    if (!given || !all_known(*given)) return std::nullopt;
    axes = distinct_axes(*given, rank);
  } else {
    for (size_t axis = 0; axis < rank; ++axis) axes.push_back(axis);
  }
  const std::optional<Shape> amounts = integer_list(context, 1, "pads");
  if (!amounts) return std::nullopt;
  if (amounts->size() != 2 * axes.size()) {
    invalid("pads has {} values but needs two for each of {} axes", amounts->size(), axes.size());
  }
  Pads pads{Shape(rank), Shape(rank)};
  for (size_t i = 0; i < axes.size(); ++i) {
    pads.before[axes[i]] = (*amounts)[i];
    pads.after[axes[i]] = (*amounts)[axes.size() + i];
  }
  return pads;
}

Dim length_after_cropping(Dim length, Dim before, Dim after) {
  return length + min(before, 0) + min(after, 0);
}

void pad_types(RuleContext& context) {
  context.require_dtype(1, {TENON_INT64});
  context.require_same_dtype({0, value_input});
  context.require_dtype(3, {TENON_INT64, TENON_INT32});
}

void pad_shapes(RuleContext& context) {
  const Mode mode = mode_of(context);
  if (context.has_input(value_input) && product(context.shape(value_input)).value_or(1) > 1) {
    invalid("the constant value has the shape {} but must be a scalar",
            to_string(context.shape(value_input)));
  }
  const std::optional<Pads> pads = read_pads(context);
  if (!pads) return context.set_rank(0, context.rank(0));
  const Shape& input = context.shape(0);
  Shape shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    shape.push_back(input[axis] + pads->before[axis] + pads->after[axis]);
    const Dim kept = length_after_cropping(input[axis], pads->before[axis], pads->after[axis]);
    if (mode != Mode::constant && kept.value_or(1) <= 0 && shape.back().value_or(0) > 0) {
      invalid("axis {} has no element from which to make a border", axis);
    }
  }
  context.set_shape(0, std::move(shape));
}

/// A run of output positions along one axis that reads evenly spaced input positions.
struct Run {
  int64_t target;
  int64_t count;
  int64_t source;
  int64_t step;
};

/// The input's own elements that survive cropping.
Run interior(const RuleContext& context, const Pads& pads, size_t axis) {
  const Dim kept =
      length_after_cropping(context.shape(0)[axis], pads.before[axis], pads.after[axis]);
  const int64_t before = pads.before[axis].value();
  if (kept.value() <= 0) return {0, 0, 0, 1};
  return {std::max<int64_t>(before, 0), kept.value(), std::max<int64_t>(-before, 0), 1};
}

/// The longest run that starts at an output position, were the output endless.
Run run_at(int64_t target, const Run& inside, Mode mode) {
  const int64_t length = inside.count;
  const int64_t position = target - inside.target;
  if (position == 0) return inside;
  if (mode == Mode::edge || length == 1) {
    if (position < 0) return {target, -position, inside.source, 0};
    return {target, INT64_MAX, inside.source + length - 1, 0};
  }
  const int64_t period = mode == Mode::wrap ? length : 2 * (length - 1);
  const int64_t phase = (position % period + period) % period;
  if (phase < length) return {target, length - phase, inside.source + phase, 1};
  return {target, period - phase, inside.source + period - phase, -1};
}

Region extended(Region region, const Run& run, int64_t source_stride, int64_t target_stride) {
  region.source_offset += run.source * source_stride;
  region.target_offset += run.target * target_stride;
  region.axes.push_back({run.count, run.step * source_stride, target_stride});
  return region;
}

/// One region for each way to choose a run on every axis.
Regions repeating_regions(const RuleContext& context, const Pads& pads, Mode mode) {
  const Shape& output = context.output(0).shape;
  const sdk::PerAxis source_strides = strides_of(context.shape(0));
  const sdk::PerAxis target_strides = strides_of(output);
  Regions regions(1);
  for (size_t axis = 0; axis < output.size(); ++axis) {
    const Run inside = interior(context, pads, axis);
    const int64_t length = output[axis].value();
    Regions longer;
    for (int64_t target = 0; target < length;) {
      Run run = run_at(target, inside, mode);
      run.count = std::min(run.count, (target < inside.target ? inside.target : length) - target);
      check_regions(longer.size() + regions.size());
      for (const Region& region : regions) {
        longer.push_back(extended(region, run, source_strides[axis], target_strides[axis]));
      }
      target += run.count;
    }
    regions = std::move(longer);
  }
  return regions;
}

bool pads_with_zero(const RuleContext& context) {
  if (!context.has_input(value_input) || product(context.shape(value_input)) == 0) return true;
  const TensorPtr& value = context.input(value_input).constant;
  const auto is_zero = [](std::byte bits) { return bits == std::byte{0}; };
  return value && std::all_of(value->data(), value->data() + value->byte_size(), is_zero);
}

/// The interior, and for each axis the two slabs that lie within the interior of the earlier ones.
Regions constant_regions(const RuleContext& context, const Pads& pads) {
  const Shape& output = context.output(0).shape;
  const sdk::PerAxis source_strides = strides_of(context.shape(0));
  const sdk::PerAxis target_strides = strides_of(output);
  const bool needs_slabs = !pads_with_zero(context);
  Regions regions(1);
  Region slab = box_region(value_input, output, {}, target_strides);
  for (size_t axis = 0; axis < output.size(); ++axis) {
    const Run inside = interior(context, pads, axis);
    regions[0] = extended(regions[0], inside, source_strides[axis], target_strides[axis]);
    if (!needs_slabs) continue;
    const int64_t end = inside.target + inside.count;
    regions.emplace_back(slab).axes[axis].size = inside.target;
    regions.emplace_back(slab).axes[axis].size -= end;
    regions.back().target_offset += end * target_strides[axis];
    slab.axes[axis].size = inside.count;
    slab.target_offset += inside.target * target_strides[axis];
  }
  return regions;
}

Regions pad_regions(RuleContext& context, size_t /*output*/) {
  const std::optional<Pads> pads = read_pads(context);
  if (!pads) fail(TENON_ERROR_INTERNAL, "the pads are not known");
  const Mode mode = mode_of(context);
  return mode == Mode::constant ? constant_regions(context, *pads)
                                : repeating_regions(context, *pads, mode);
}

}  // namespace

void add_pad_ops(Ops& ops) {
  ops.push_back({.name = "Pad",
                 .inputs = {2, 4},
                 .defaults = {{"mode", "constant"}},
                 .shaping_inputs = inputs_at(1, 3),
                 .types = pad_types,
                 .shapes = pad_shapes,
                 .elements = elements_by_regions,
                 .regions = pad_regions});
}

}  // namespace tenon::core
