// Resize and GridSample.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"

namespace tenon::core {
namespace {

constexpr size_t roi_input = 1;
constexpr size_t scales_input = 2;
constexpr size_t sizes_input = 3;

void resize_types(RuleContext& context) {
  context.require_float(roi_input);
  context.require_float(scales_input);
  context.require_dtype(sizes_input, {TENON_INT64});
  const Attributes& attributes = context.attributes();
  attributes.choice("mode", {"nearest", "linear", "cubic"});
  attributes.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  attributes.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  attributes.choice("coordinate_transformation_mode",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                     "tf_half_pixel_for_nn", "align_corners", "asymmetric", "tf_crop_and_resize"});
  require_flags(context, {"antialias", "exclude_outside"});
}

AxisList resized_axes(const RuleContext& context) {
  AxisList axes = distinct_axes(to_shape(context.attributes().integers("axes")), context.rank(0));
  if (!axes.empty()) return axes;
  axes.resize(context.rank(0));
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Dim scaled(Dim length, double scale) {
  if (!(scale > 0 && scale <= INT32_MAX)) invalid("the scale {} is not a positive size", scale);
  if (scale == std::floor(scale)) return length * static_cast<int64_t>(scale);
  if (!length.known()) return Dim::opaque("scaled", {length, std::bit_cast<int64_t>(scale)});
  // Rounding to the scale's own precision makes 10 x 0.7 seven, though float32's 0.7 is too small.
  const auto result = static_cast<float>(static_cast<double>(length.value()) * scale);
  if (result >= 0x1p62F) invalid("the scale {} makes a size that does not fit in 64 bits", scale);
  return static_cast<int64_t>(result);
}

/// Sizes that all come from one scale: the least or the greatest of those asked for.
Shape in_proportion(const Shape& lengths, Shape sizes, bool takes_least) {
  if (!all_known(lengths) || !all_known(sizes)) {
    std::generate(sizes.begin(), sizes.end(), Dim::unknown);
    return sizes;
  }
  size_t chosen = 0;
  for (size_t i = 1; i < sizes.size(); ++i) {
    const bool is_smaller =
        (sizes[i] * lengths[chosen]).value() < (sizes[chosen] * lengths[i]).value();
    if (is_smaller == takes_least) chosen = i;
  }
  const Dim to = sizes[chosen];
  const Dim from = lengths[chosen];
  // To nearest, with halves going up.
  for (size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = floor_div(2 * lengths[i] * to + from, 2 * from);
  }
  return sizes;
}

/// The new lengths of the resized axes, or nothing if they cannot be told yet.
std::optional<Shape> resized_lengths(const RuleContext& context, Shape lengths) {
  const bool has_scales = !is_absent(context, scales_input);
  if (has_scales != is_absent(context, sizes_input)) {
    const auto may_be_empty = [&](size_t input) { return !context.input(input).is_static(); };
    if (has_scales && (may_be_empty(scales_input) || may_be_empty(sizes_input))) {
      return std::nullopt;
    }
    invalid("exactly one of scales and sizes must be given");
  }
  const Shape one_for_each_axis{Dim(std::ssize(lengths))};
  if (has_scales) {
    require_shape(context, scales_input, one_for_each_axis, "scales");
    const auto scales = context.known_reals(scales_input);
    if (!scales) return std::nullopt;
    for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = scaled(lengths[i], (*scales)[i]);
    return lengths;
  }
  require_shape(context, sizes_input, one_for_each_axis, "sizes");
  std::optional<Shape> sizes = context.integers(sizes_input);
  if (!sizes) return std::nullopt;
  for (const Dim size : *sizes) checked_count(size.value_or(0), 0, "sizes");
  const std::string& policy = context.attributes().string("keep_aspect_ratio_policy");
  return policy == "stretch" ? sizes : in_proportion(lengths, *sizes, policy == "not_larger");
}

void resize_shapes(RuleContext& context) {
  const Shape& input = context.shape(0);
  const AxisList axes = resized_axes(context);
  const bool crops =
      context.attributes().string("coordinate_transformation_mode") == "tf_crop_and_resize";
  if (crops && !is_absent(context, roi_input)) {
    require_shape(context, roi_input, {Dim(2 * std::ssize(axes))}, "roi");
  }
  Shape lengths;
  for (const size_t axis : axes) lengths.push_back(input[axis]);
  const std::optional<Shape> resized = resized_lengths(context, lengths);
  Shape output = input;
  for (size_t i = 0; i < axes.size(); ++i) {
    output[axes[i]] = resized ? (*resized)[i] : Dim::unknown();
  }
  if (product(input) == 0 && conflict(product(output), 0)) {
    invalid("the empty shape {} cannot be resized to {}", to_string(input), to_string(output));
  }
  context.set_shape(0, std::move(output));
}

void grid_sample_types(RuleContext& context) {
  context.require_float(1);
  context.attributes().choice("mode", {"nearest", "linear", "cubic"});
  context.attributes().choice("padding_mode", {"zeros", "border", "reflection"});
  require_flags(context, {"align_corners"});
}

void grid_sample_shapes(RuleContext& context) {
  const Shape& input = shape_from_rank(context, 0, 3, "the input");
  const Shape& grid = context.shape(1, input.size(), "the grid");
  agreed(grid.back(), std::ssize(input) - 2, "the grid's last dimension");
  Shape output{agreed(grid[0], input[0], "the grid's batch size"), input[1]};
  output.insert(output.end(), grid.begin() + 1, grid.end() - 1);
  context.set_shape(0, std::move(output));
}

}  // namespace

void add_resampling_ops(Ops& ops) {
  ops.push_back({
      .name = "Resize",
      .inputs = {1, 4},
      .defaults = {{"antialias", 0},
                   {"coordinate_transformation_mode", "half_pixel"},
                   {"cubic_coeff_a", -0.75},
                   {"exclude_outside", 0},
                   {"extrapolation_value", 0.0},
                   {"keep_aspect_ratio_policy", "stretch"},
                   {"mode", "nearest"},
                   {"nearest_mode", "round_prefer_floor"}},
      .other_attributes = {"axes"},
      .shaping_inputs = inputs_at(roi_input, scales_input, sizes_input),
      .types = resize_types,
      .shapes = resize_shapes,
  });
  ops.push_back({
      .name = "GridSample",
      .inputs = {2, 2},
      .defaults = {{"align_corners", 0}, {"mode", "linear"}, {"padding_mode", "zeros"}},
      .types = grid_sample_types,
      .shapes = grid_sample_shapes,
  });
}

}  // namespace tenon::core
