// The ops of object detectors: NonMaxSuppression, RoiAlign and MaxRoiPool.
#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"
#include "core/ops/primitives/window_rule.hpp"

namespace tenon::core {
namespace {

void suppression_types(RuleContext& context) {
  for (const size_t input : {0, 1, 3, 4}) context.require_float(input);
  context.require_dtype(2, {TENON_INT64});
  require_flags(context, {"center_point_box"});
  context.set_dtype(0, TENON_INT64);
}

void suppression_shapes(RuleContext& context) {
  const Shape& scores = context.shape(1, 3, "the score tensor");
  require_shape(context, 0, {scores[0], scores[2], 4}, "the box tensor");
  if (!is_absent(context, 3)) require_single(context, 3, "iou_threshold");
  if (!is_absent(context, 4)) require_single(context, 4, "score_threshold");
  const Dim limit =
      is_absent(context, 2) ? 0 : single_integer(context, 2, "max_output_boxes_per_class");
  context.set_shape(0, {context.bound(scores[0] * scores[1] * min(max(limit, 0), scores[2])), 3});
}

void region_types(RuleContext& context) {
  context.require_float(0);
  context.require_float(1);
  context.attributes().real("spatial_scale");
}

void roi_align_types(RuleContext& context) {
  region_types(context);
  context.require_dtype(2, {TENON_INT32, TENON_INT64});
  context.attributes().choice("mode", {"avg", "max"});
  context.attributes().choice("coordinate_transformation_mode",
                              {"half_pixel", "output_half_pixel"});
  count_attribute(context, "sampling_ratio", 0);
}

void roi_align_shapes(RuleContext& context) {
  const Dim count = context.shape(1, 2, "rois")[0];
  require_shape(context, 1, {count, 4}, "rois");
  require_shape(context, 2, {count}, "batch_indices");
  context.set_shape(
      0, {count, context.shape(0, 4, "the input")[1], count_attribute(context, "output_height", 1),
          count_attribute(context, "output_width", 1)});
}

void max_roi_pool_shapes(RuleContext& context) {
  const Dim count = context.shape(1, 2, "rois")[0];
  require_shape(context, 1, {count, 5}, "rois");
  const Dims& bins = spatial_attribute(context, "pooled_shape", 2, 1);
  if (bins.empty()) invalid("attribute \"pooled_shape\" must be given");
  context.set_shape(0, {count, context.shape(0, 4, "the input")[1], bins[0], bins[1]});
}

}  // namespace

void add_detection_ops(Ops& ops) {
  ops.push_back({
      .name = "NonMaxSuppression",
      .inputs = {2, 5},
      .defaults = {{"center_point_box", 0}},
      .shaping_inputs = inputs_at(2),
      .data_dependent = true,
      .types = suppression_types,
      .shapes = suppression_shapes,
  });
  ops.push_back({
      .name = "RoiAlign",
      .inputs = {3, 3},
      .defaults = {{"coordinate_transformation_mode", "half_pixel"},
                   {"mode", "avg"},
                   {"output_height", 1},
                   {"output_width", 1},
                   {"sampling_ratio", 0},
                   {"spatial_scale", 1.0}},
      .types = roi_align_types,
      .shapes = roi_align_shapes,
  });
  ops.push_back({
      .name = "MaxRoiPool",
      .inputs = {2, 2},
      .defaults = {{"spatial_scale", 1.0}},
      .other_attributes = {"pooled_shape"},
      .types = region_types,
      .shapes = max_roi_pool_shapes,
  });
}

}  // namespace tenon::core
