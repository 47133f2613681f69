// Pool, and ONNX's spellings of it. The global pools are reductions.
#include <numeric>

#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"
#include "core/ops/primitives/window_rule.hpp"

namespace tenon::core {
namespace {

void pool_types(RuleContext& context) {
  const bool is_max = context.attributes().choice("kind", {"max", "average", "lp"}) == 0;
  if (!is_max) context.require_float(0);
  if (!is_max && context.has_output(1)) invalid("only a max pool has indices");
  require_flags(context, {"count_include_pad", "storage_order"});
  count_attribute(context, "p", 1);
  context.set_dtype(1, TENON_INT64);
}

void pool_shapes(RuleContext& context) {
  Shape shape = shape_from_rank(context, 0, 3, "the input");
  const Dims& kernel = spatial_attribute(context, "kernel_shape", shape.size() - 2, 1);
  if (kernel.empty()) invalid("attribute \"kernel_shape\" must be given");
  checked_count(product(to_shape(kernel)).value(), 1, "the size of the window");
  const WindowRule window(context, kernel.size());
  const bool ceil_mode = context.attributes().flag("ceil_mode");
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    shape[axis + 2] = window.positions(axis, shape[axis + 2], kernel[axis], ceil_mode);
  }
  context.set_shape(1, shape);
  context.set_shape(0, std::move(shape));
}

Op pool_spelling(std::string name, const char* kind, std::string own_attribute, size_t outputs) {
  return {
      .name = std::move(name),
      .outputs = {1, outputs},
      .other_attributes = {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides",
                           std::move(own_attribute)},
      .always_lower = true,
      .lower =
          [kind](Builder& builder, const Node& node) {
            Attributes attributes = node.attributes;
            attributes.set({"kind", kind});
            return builder.add_many("Pool", node.inputs, attributes, node.has_output(1) ? 2 : 1);
          },
  };
}

/// Reduces every axis after the channels, of which there may be none.
ValuePtr reduce_spatially(Builder& builder, const ValuePtr& input, const char* kind) {
  ValuePtr axes;
  if (input->facts.ranked) {
    if (input->facts.rank() < 2) invalid("the input must have a batch axis and a channel axis");
    Dims numbers(input->facts.rank() - 2);
    std::iota(numbers.begin(), numbers.end(), 2);
    axes = Builder::integers(numbers);
  } else {
    const ValuePtr rank = builder.add("Size", {builder.add("Shape", {input})});
    axes = builder.add("Range", {Builder::integer(2), rank, Builder::integer(1)});
  }
  return builder.add("Reduce", {input, axes}, {{"kind", kind}, {"noop_with_empty_axes", 1}});
}

Op global_pool(std::string name, const char* kind) {
  return {
      .name = std::move(name),
      .always_lower = true,
      .lower =
          [kind](Builder& builder, const Node& node) {
            return Values{reduce_spatially(builder, node.inputs[0], kind)};
          },
  };
}

Values lower_global_lp_pool(Builder& builder, const Node& node) {
  const ValuePtr& input = node.inputs[0];
  const auto p = static_cast<double>(checked_count(node.attributes.integer("p"), 1, "p"));
  if (p <= 2) return {reduce_spatially(builder, input, p == 1 ? "l1" : "l2")};
  // The powers would soon overflow the input's own type.
  const ValuePtr wide =
      builder.add("Cast", {builder.add("Abs", {input})}, {{"to", int64_t{TENON_FLOAT64}}});
  const ValuePtr powers = builder.add("Pow", {wide, Builder::scalar(TENON_FLOAT64, p)});
  const ValuePtr norm = builder.add(
      "Pow", {reduce_spatially(builder, powers, "sum"), Builder::scalar(TENON_FLOAT64, 1 / p)});
  return {builder.add("Cast", {norm}, {{"to", input->dtype()}})};
}

}  // namespace

void add_pool_ops(Ops& ops) {
  ops.push_back({
      .name = "Pool",
      .outputs = {1, 2},
      .defaults = {{"auto_pad", "NOTSET"},
                   {"ceil_mode", 0},
                   {"count_include_pad", 0},
                   {"p", 2},
                   {"storage_order", 0}},
      .other_attributes = {"dilations", "kernel_shape", "kind", "pads", "strides"},
      .types = pool_types,
      .shapes = pool_shapes,
  });
  ops.push_back(pool_spelling("MaxPool", "max", "storage_order", 2));
  ops.push_back(pool_spelling("AveragePool", "average", "count_include_pad", 1));
  ops.push_back(pool_spelling("LpPool", "lp", "p", 1));
  ops.push_back(global_pool("GlobalMaxPool", "max"));
  ops.push_back(global_pool("GlobalAveragePool", "mean"));
  ops.push_back({
      .name = "GlobalLpPool",
      .defaults = {{"p", 2}},
      .always_lower = true,
      .lower = lower_global_lp_pool,
  });
}

}  // namespace tenon::core
