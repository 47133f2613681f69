// Slice: evenly spaced elements along some axes.
#include <algorithm>

#include "core/ops/movement/movement.hpp"

namespace tenon::core {
namespace {

/// No tensor that fits in memory has an axis this long, so such an index means "to the end".
constexpr int64_t endless = int64_t{1} << 48;

/// What is asked of one axis.
struct Range {
  size_t axis;
  Dim start;
  Dim end;
  Dim step;
};

using Ranges = boost::container::small_vector<Range, 4>;

/// Nothing if it is not known which axes are sliced.
std::optional<Ranges> read_ranges(const RuleContext& context) {
  const std::optional<Shape> starts = integer_list(context, 1, "starts");
  const std::optional<Shape> ends = integer_list(context, 2, "ends");
  if (!starts || !ends) return std::nullopt;
  const size_t count = starts->size();
  std::optional<Shape> axes = context.has_input(3) ? integer_list(context, 3, "axes") : Shape();
  for (size_t i = 0; i < count && !context.has_input(3); ++i) {
    axes->emplace_back(static_cast<int64_t>(i));
  }
  const std::optional<Shape> steps =
      context.has_input(4) ? integer_list(context, 4, "steps") : Shape(count, 1);
  if (!axes || !steps) return std::nullopt;
  if (ends->size() != count || axes->size() != count || steps->size() != count) {
    invalid("starts, ends, axes and steps have {}, {}, {} and {} values; they must agree", count,
            ends->size(), axes->size(), steps->size());
  }
  if (!all_known(*axes)) return std::nullopt;
  const AxisList indices = distinct_axes(*axes, context.rank(0));
  Ranges ranges;
  for (size_t i = 0; i < count; ++i) {
    if ((*steps)[i] == 0) invalid("the step along axis {} is 0", indices[i]);
    ranges.push_back({indices[i], (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  return ranges;
}

/// The elements that a range takes.
struct Taken {
  int64_t first;
  int64_t count;
  int64_t step;
};

Taken resolve(const Range& range, int64_t length) {
  if (length == 0) return {0, 0, 1};
  const int64_t step = std::clamp(range.step.value(), -length, length);
  const auto position = [&](Dim index, int64_t lowest) {
    const int64_t from_start = index.value() < 0 ? index.value() + length : index.value();
    return std::clamp(from_start, lowest, step > 0 ? length : length - 1);
  };
  const int64_t first = position(range.start, 0);
  const int64_t end = position(range.end, step > 0 ? 0 : -1);
  const int64_t distance = step > 0 ? end - first : first - end;
  return {first, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0, step};
}

bool takes_everything(const Range& range, Dim length) {
  const auto is_past_end = [&](Dim index) {
    return index == length || index.value_or(0) >= endless;
  };
  const auto is_before_start = [](Dim index) { return index.value_or(0) <= -endless; };
  if (range.step == 1) {
    return (range.start == 0 || is_before_start(range.start)) && is_past_end(range.end);
  }
  return range.step == -1 && (range.start == -1 || is_past_end(range.start)) &&
         is_before_start(range.end);
}

Dim sliced_length(const RuleContext& context, const Range& range, Dim length) {
  if (length.known() && range.start.known() && range.end.known() && range.step.known()) {
    return resolve(range, length.value()).count;
  }
  if (length == 0 || takes_everything(range, length)) return length;
  if (range.start == 0 && range.step == 1 && range.end.is_size() && length.known()) {
    return context.capped(range.end, length.value());
  }
  // Indices are clamped, so even x[:n] and x[1:] have no length that is a polynomial.
  return Dim::opaque("slice", {length, range.start, range.end, range.step});
}

void slice_types(RuleContext& context) {
  for (size_t i = 1; i < context.input_count(); ++i) {
    context.require_dtype(i, {TENON_INT64, TENON_INT32});
  }
}

void slice_shapes(RuleContext& context) {
  const std::optional<Ranges> ranges = read_ranges(context);
  if (!ranges) return context.set_rank(0, context.rank(0));
  Shape shape = context.shape(0);
  for (const Range& range : *ranges) {
    shape[range.axis] = sliced_length(context, range, shape[range.axis]);
  }
  context.set_shape(0, std::move(shape));
}

Regions slice_regions(RuleContext& context, size_t /*output*/) {
  const Shape& input = context.shape(0);
  const Shape& output = context.output(0).shape;
  Region region = box_region(0, output, strides_of(input), strides_of(output));
  const Ranges ranges = read_ranges(context).value_or(Ranges());
  for (const Range& range : ranges) {
    const Taken taken = resolve(range, input[range.axis].value());
    int64_t& stride = region.axes[range.axis].source_stride;
    region.source_offset += taken.first * stride;
    stride *= taken.step;
  }
  return {std::move(region)};
}

}  // namespace

void add_slice_ops(Ops& ops) {
  ops.push_back({.name = "Slice",
                 .inputs = {3, 5},
                 .shaping_inputs = inputs_at(1, 2, 3, 4),
                 .types = slice_types,
                 .shapes = slice_shapes,
                 .elements = elements_by_regions,
                 .regions = slice_regions});
}

}  // namespace tenon::core
