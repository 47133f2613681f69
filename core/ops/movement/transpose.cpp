// Transpose, and DepthToSpace and SpaceToDepth, which transpose an image whose axes are split.
#include "core/ops/movement/movement.hpp"

namespace tenon::core {
namespace {

Shape permuted(const Shape& shape, const AxisList& order) {
  Shape result;
  for (const size_t axis : order) result.push_back(shape[axis]);
  return result;
}

Regions transposed(const Shape& input, const AxisList& order) {
  const Shape output = permuted(input, order);
  const sdk::PerAxis input_strides = strides_of(input);
  sdk::PerAxis strides{};
  for (size_t axis = 0; axis < order.size(); ++axis) strides[axis] = input_strides[order[axis]];
  return {box_region(0, output, strides, strides_of(output))};
}

AxisList permutation(const RuleContext& context) {
  const size_t rank = context.rank(0);
  if (!context.attributes().has("perm")) {
    AxisList reversed;
    for (size_t axis = rank; axis-- > 0;) reversed.push_back(axis);
    return reversed;
  }
  const Dims& order = context.attributes().integers("perm");
  if (order.size() != rank) {
    invalid("perm has {} values but the input has rank {}", order.size(), rank);
  }
  return distinct_axes(to_shape(order), rank);
}

void transpose_shapes(RuleContext& context) {
  if (context.input(0).ranked) {
    context.set_shape(0, permuted(context.shape(0), permutation(context)));
  } else if (context.attributes().has("perm")) {
    context.set_rank(0, context.attributes().integers("perm").size());
  }
}

Regions transpose_regions(RuleContext& context, size_t /*output*/) {
  return transposed(context.shape(0), permutation(context));
}

Dim block_size(const RuleContext& context) {
  const int64_t size = context.attributes().integer("blocksize");
  if (size < 1) invalid("blocksize is {} but must be positive", size);
  return size;
}

Dim divided(Dim dim, Dim divisor, std::string_view role) {
  const Dim quotient = exact_div(dim, divisor);
  if (conflict(quotient * divisor, dim)) {
    invalid("the {} of {} is not a multiple of {}", role, dim.value(), divisor.value());
  }
  return quotient;
}

bool is_depth_first(const RuleContext& context) {
  return context.attributes().choice("mode", {"DCR", "CRD"}) == 0;
}

void depth_to_space_shapes(RuleContext& context) {
  const Shape& image = context.shape(0, 4, "the input");
  const Dim block = block_size(context);
  is_depth_first(context);
  const Dim depth = divided(image[1], block * block, "depth");
  context.set_shape(0, {image[0], depth, image[2] * block, image[3] * block});
}

Regions depth_to_space_regions(RuleContext& context, size_t /*output*/) {
  const Shape& image = context.shape(0);
  const Dim block = block_size(context);
  const Dim depth = context.output(0).shape[1];
  if (is_depth_first(context)) {
    return transposed({image[0], block, block, depth, image[2], image[3]}, {0, 3, 4, 1, 5, 2});
  }
  return transposed({image[0], depth, block, block, image[2], image[3]}, {0, 1, 4, 2, 5, 3});
}

void space_to_depth_shapes(RuleContext& context) {
  const Shape& image = context.shape(0, 4, "the input");
  const Dim block = block_size(context);
  context.set_shape(0, {image[0], image[1] * block * block, divided(image[2], block, "height"),
                        divided(image[3], block, "width")});
}

Regions space_to_depth_regions(RuleContext& context, size_t /*output*/) {
  const Shape& image = context.shape(0);
  const Shape& output = context.output(0).shape;
  const Dim block = block_size(context);
  return transposed({image[0], image[1], output[2], block, output[3], block}, {0, 3, 5, 1, 2, 4});
}

}  // namespace

void add_transpose_ops(Ops& ops) {
  ops.push_back({.name = "Transpose",
                 .other_attributes = {"perm"},
                 .takes_unranked = true,
                 .shapes = transpose_shapes,
                 .elements = elements_by_regions,
                 .regions = transpose_regions});
  ops.push_back({.name = "DepthToSpace",
                 .defaults = {{"mode", "DCR"}},
                 .other_attributes = {"blocksize"},
                 .shapes = depth_to_space_shapes,
                 .regions = depth_to_space_regions});
  ops.push_back({.name = "SpaceToDepth",
                 .other_attributes = {"blocksize"},
                 .shapes = space_to_depth_shapes,
                 .regions = space_to_depth_regions});
}

}  // namespace tenon::core
