// Conv, ConvTranspose, DeformConv and Col2Im.
#include <algorithm>

#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"
#include "core/ops/primitives/window_rule.hpp"

namespace tenon::core {
namespace {

/// Kernels make tables of the groups, channels and taps, which only a weight's memory bounds.
void check_empty_weight(const RuleContext& context, const Shape& weight) {
  constexpr double most_elements = 1 << 20;
  if (weight[0].value_or(1) != 0 && weight[1].value_or(1) != 0) return;
  const int64_t groups = count_attribute(context, "group", 1);
  auto elements = static_cast<double>(std::max(weight[0].value_or(1), groups));
  for (size_t axis = 1; axis < weight.size(); ++axis) {
    elements *= static_cast<double>(std::max<int64_t>(weight[axis].value_or(1), 1));
  }
  if (elements > most_elements) {
    unsupported("the weight is empty, but its groups and sizes multiply to {}; the most is {}",
                elements, most_elements);
  }
}

/// Checks the ranks of the input and the weight, and returns the count of spatial axes.
size_t checked_spatial_rank(const RuleContext& context) {
  const size_t rank = shape_from_rank(context, 0, 3, "the input").size();
  const Shape& weight = context.shape(1, rank, "the weight");
  const Dims& kernel = spatial_attribute(context, "kernel_shape", rank - 2, 1);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    agreed(kernel[axis], weight[axis + 2], "a size in kernel_shape");
  }
  check_empty_weight(context, weight);
  return rank - 2;
}

void require_divisible(Dim channels, int64_t groups, std::string_view side) {
  if (channels.value_or(0) % groups != 0) {
    invalid("{} {} channels do not divide into {} groups", channels.value(), side, groups);
  }
}

Shape conv_shape(const RuleContext& context, size_t bias_input) {
  const size_t spatial_rank = checked_spatial_rank(context);
  const Shape& input = context.shape(0);
  const Shape& weight = context.shape(1);
  const int64_t groups = count_attribute(context, "group", 1);
  agreed(input[1], weight[1] * groups, "the input's channel count");
  require_divisible(weight[0], groups, "output");
  require_shape(context, bias_input, {weight[0]}, "the bias");
  const WindowRule window(context, spatial_rank);
  Shape output{input[0], weight[0]};
  for (size_t axis = 0; axis < spatial_rank; ++axis) {
    output.push_back(window.positions(axis, input[axis + 2], weight[axis + 2]));
  }
  return output;
}

void conv_transpose_shapes(RuleContext& context) {
  const size_t spatial_rank = checked_spatial_rank(context);
  const Shape& input = context.shape(0);
  const Shape& weight = context.shape(1);
  const int64_t groups = count_attribute(context, "group", 1);
  require_divisible(agreed(input[1], weight[0], "the input's channel count"), groups, "input");
  Shape output{input[0], weight[1] * groups};
  require_shape(context, 2, {output[1]}, "the bias");
  const WindowRule window(context, spatial_rank);
  const Dims& extra = spatial_attribute(context, "output_padding", spatial_rank, 0);
  const Dims& stated = spatial_attribute(context, "output_shape", spatial_rank, 0);
  for (size_t axis = 0; axis < spatial_rank; ++axis) {
    const Dim covered =
        window.coverage(axis, input[axis + 2], weight[axis + 2], extra.empty() ? 0 : extra[axis]);
    output.push_back(stated.empty() ? covered : stated[axis]);
  }
  context.set_shape(0, std::move(output));
}

void deform_conv_shapes(RuleContext& context) {
  Shape output = conv_shape(context, 3);
  const int64_t offset_groups = count_attribute(context, "offset_group", 1);
  require_divisible(context.shape(0)[1], offset_groups, "input");
  Shape per_tap = output;
  per_tap[1] = product(context.shape(1), 2) * offset_groups;
  require_shape(context, 4, per_tap, "the mask");
  per_tap[1] = per_tap[1] * (std::ssize(output) - 2);
  require_shape(context, 2, per_tap, "the offset");
  context.set_shape(0, std::move(output));
}

void col2im_shapes(RuleContext& context) {
  const Shape& columns = context.shape(0, 3, "the input");
  const Dim count = context.shape(1, 1, "image_shape")[0];
  agreed(context.shape(2, 1, "block_shape")[0], count, "the length of block_shape");
  context.attributes().choice("auto_pad", {"NOTSET"});
  if (count.value_or(0) > TENON_MAX_RANK) unsupported("the image has too many axes");
  const std::optional<Shape> image = context.integers(1);
  const std::optional<Shape> block = context.integers(2);
  if (!image || !block) return;
  const WindowRule window(context, image->size());
  Dim blocks = 1;
  for (size_t axis = 0; axis < image->size(); ++axis) {
    blocks = blocks * window.positions(axis, (*image)[axis], (*block)[axis]);
  }
  agreed(columns[2], blocks, "the count of columns");
  const Dim channels = exact_div(columns[1], product(*block));
  agreed(columns[1], channels * product(*block), "the length of a column");
  Shape output{columns[0], channels};
  output.insert(output.end(), image->begin(), image->end());
  context.set_shape(0, std::move(output));
}

void conv_types(RuleContext& context) {
  require_number(context, 0);
  context.require_same_dtype({0, 1, 2});
  // The shape rule waits until every rank is known, but kernels pack the weight before that.
  if (context.phase() != Phase::facts || !context.input(1).ranked) return;
  const Shape& weight = context.shape(1);
  if (weight.size() < 3) return;
  check_empty_weight(context, weight);
  const size_t spatial_rank = weight.size() - 2;
  require_divisible(weight[0], count_attribute(context, "group", 1),
                    context.node().is("Conv") ? "output" : "input");
  spatial_attribute(context, "output_padding", spatial_rank, 0);
  const WindowRule checked_window(context, spatial_rank);
  for (size_t axis = 2; axis < weight.size(); ++axis) {
    checked_count(weight[axis].value_or(1), 1, "the kernel's size");
  }
}

/// A multiplication and an addition for each element of `side` and each weight of one filter.
double filter_flops(const RuleContext& context, const Shape& side) {
  return 2 * static_cast<double>(product(side).value()) *
         static_cast<double>(product(context.shape(1), 1).value());
}

double conv_flops(RuleContext& context) {
  return filter_flops(context, context.output(0).shape);
}

}  // namespace

void add_convolution_ops(Ops& ops) {
  ops.push_back({
      .name = "Conv",
      .inputs = {2, 3},
      .defaults = {{"auto_pad", "NOTSET"}, {"group", 1}},
      .other_attributes = {"dilations", "kernel_shape", "pads", "round_to", "strides"},
      .types = conv_types,
      .shapes = [](RuleContext& context) { context.set_shape(0, conv_shape(context, 2)); },
      .flops = conv_flops,
  });
  ops.push_back({
      .name = "ConvTranspose",
      .inputs = {2, 3},
      .defaults = {{"auto_pad", "NOTSET"}, {"group", 1}},
      .other_attributes = {"dilations", "kernel_shape", "output_padding", "output_shape", "pads",
                           "strides"},
      .types = conv_types,
      .shapes = conv_transpose_shapes,
      .flops = [](RuleContext& context) { return filter_flops(context, context.shape(0)); },
  });
  ops.push_back({
      .name = "DeformConv",
      .inputs = {3, 5},
      .defaults = {{"auto_pad", "NOTSET"}, {"group", 1}, {"offset_group", 1}},
      .other_attributes = {"dilations", "kernel_shape", "pads", "strides"},
      .types =
          [](RuleContext& context) {
            context.require_float(0);
            context.require_same_dtype({0, 1, 2, 3, 4});
          },
      .shapes = deform_conv_shapes,
      .flops = conv_flops,
  });
  ops.push_back({
      .name = "Col2Im",
      .inputs = {3, 3},
      .defaults = {{"auto_pad", "NOTSET"}},
      .other_attributes = {"dilations", "pads", "strides"},
      .shaping_inputs = inputs_at(1, 2),
      .types =
          [](RuleContext& context) {
            context.require_dtype(1, {TENON_INT64});
            context.require_dtype(2, {TENON_INT64});
          },
      .shapes = col2im_shapes,
  });
}

}  // namespace tenon::core
