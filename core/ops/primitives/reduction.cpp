// The ops that combine the elements along axes: Reduce, ArgReduce, Softmax, CumSum and CumProd,
// with ONNX's spellings of them.
#include <utility>

#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"

namespace tenon::core {
namespace {

void reduce_types(RuleContext& context) {
  const size_t kind = context.attributes().choice(
      "kind", {"max", "min", "sum", "mean", "prod", "sum_square", "l1", "l2", "log_sum_exp"});
  const bool is_arithmetic = kind >= 2;
  if (is_arithmetic) require_number(context, 0);
  context.require_dtype(1, {TENON_INT64});
  require_flags(context, {"keepdims", "noop_with_empty_axes"});
}

/// Bit i of `axes` is set if axis i is reduced.
Shape reduced_shape(const RuleContext& context, uint64_t axes) {
  const bool keeps_axes = context.attributes().flag("keepdims");
  Shape output;
  for (size_t axis = 0; axis < context.rank(0); ++axis) {
    const bool is_reduced = (axes >> axis & 1) != 0;
    if (!is_reduced || keeps_axes) output.push_back(is_reduced ? 1 : context.shape(0)[axis]);
  }
  return output;
}

void reduce_shapes(RuleContext& context) {
  const size_t rank = context.rank(0);
  if (is_absent(context, 1)) {
    const bool is_noop = context.attributes().flag("noop_with_empty_axes");
    return context.set_shape(0, reduced_shape(context, is_noop ? 0 : ~uint64_t{0}));
  }
  if (const std::optional<Dims> listed = context.known_integers(1)) {
    uint64_t axes = 0;
    for (const size_t axis : distinct_axes(to_shape(*listed), rank)) axes |= uint64_t{1} << axis;
    return context.set_shape(0, reduced_shape(context, axes));
  }
  if (context.attributes().flag("keepdims")) return context.set_rank(0, rank);
  const Dim count = product(context.shape(1));
  if (!count.known()) return;
  if (std::cmp_greater(count.value(), rank)) {
    invalid("{} axes are listed but the input has {}", count.value(), rank);
  }
  context.set_rank(0, rank - count.value());
}

/// The product of a shape is how exporters count elements.
std::optional<Shape> reduce_elements(RuleContext& context) {
  const Facts& input = context.input(0);
  const bool is_product = context.attributes().string("kind") == "prod";
  if (!is_product || !input.elements || input.dtype != TENON_INT64) return std::nullopt;
  return Shape{product(*input.elements)};
}

void arg_reduce_types(RuleContext& context) {
  context.attributes().choice("kind", {"max", "min"});
  require_flags(context, {"select_last_index"});
  context.set_dtype(0, TENON_INT64);
}

void arg_reduce_shapes(RuleContext& context) {
  const size_t axis = axis_attribute(context);
  Shape output = reduced_shape(context, uint64_t{1} << axis);
  if (context.shape(0)[axis] == 0 && conflict(product(output), 0)) {
    invalid("axis {} is empty, so it has no extreme", axis);
  }
  context.set_shape(0, std::move(output));
}

void softmax_shapes(RuleContext& context) {
  axis_attribute(context);
  require_flags(context, {"log"});
  context.set_shape(0, context.shape(0));
}

Op cumulative(std::string name) {
  return {
      .name = std::move(name),
      .inputs = {2, 2},
      .defaults = {{"exclusive", 0}, {"reverse", 0}},
      .shaping_inputs = inputs_at(1),
      .types =
          [](RuleContext& context) {
            require_number(context, 0);
            context.require_dtype(1, {TENON_INT32, TENON_INT64});
            require_flags(context, {"exclusive", "reverse"});
          },
      .shapes =
          [](RuleContext& context) {
            normalise_axis(single_integer(context, 1, "the axis").value_or(0), context.rank(0));
            context.set_shape(0, context.shape(0));
          },
  };
}

/// An op that is `primitive` with one more attribute.
Op spelling(std::string name, const char* primitive, const Attribute& fixed, Arity inputs,
            std::vector<std::string> attributes) {
  return {
      .name = std::move(name),
      .inputs = inputs,
      .other_attributes = std::move(attributes),
      .always_lower = true,
      .lower =
          [primitive, fixed](Builder& builder, const Node& node) {
            Attributes all = node.attributes;
            all.set(fixed);
            return Values{builder.add(primitive, node.inputs, std::move(all))};
          },
  };
}

Op reduce_spelling(std::string name, const char* kind) {
  return spelling(std::move(name), "Reduce", {"kind", kind}, {1, 2},
                  {"keepdims", "noop_with_empty_axes"});
}

Op arg_reduce_spelling(std::string name, const char* kind) {
  return spelling(std::move(name), "ArgReduce", {"kind", kind}, {1, 1},
                  {"axis", "keepdims", "select_last_index"});
}

/// The sum is made in a type that holds it, since its logarithm may fit where it does not.
Values lower_log_sum(Builder& builder, const Node& node) {
  const DType dtype = node.inputs[0]->dtype();
  const DType wide = sdk::is_float(dtype) && dtype != TENON_FLOAT64 ? TENON_FLOAT32 : TENON_FLOAT64;
  const auto cast = [&](const ValuePtr& value, DType to) {
    return value->dtype() == to ? value : builder.add("Cast", {value}, {{"to", to}});
  };
  const ValuePtr sum =
      builder.add("ReduceSum", {cast(node.inputs[0], wide), node.input(1)}, node.attributes);
  return {cast(builder.add("Log", {sum}), dtype)};
}

void add_spellings(Ops& ops) {
  ops.push_back(reduce_spelling("ReduceL1", "l1"));
  ops.push_back(reduce_spelling("ReduceL2", "l2"));
  ops.push_back(reduce_spelling("ReduceLogSumExp", "log_sum_exp"));
  ops.push_back(reduce_spelling("ReduceMax", "max"));
  ops.push_back(reduce_spelling("ReduceMean", "mean"));
  ops.push_back(reduce_spelling("ReduceMin", "min"));
  ops.push_back(reduce_spelling("ReduceProd", "prod"));
  ops.push_back(reduce_spelling("ReduceSum", "sum"));
  ops.push_back(reduce_spelling("ReduceSumSquare", "sum_square"));
  ops.push_back({
      .name = "ReduceLogSum",
      .inputs = {1, 2},
      .other_attributes = {"keepdims", "noop_with_empty_axes"},
      .always_lower = true,
      .lower = lower_log_sum,
  });
  ops.push_back(arg_reduce_spelling("ArgMax", "max"));
  ops.push_back(arg_reduce_spelling("ArgMin", "min"));
  ops.push_back(spelling("LogSoftmax", "Softmax", {"log", 1}, {1, 1}, {"axis"}));
}

}  // namespace

void add_reduction_ops(Ops& ops) {
  ops.push_back({
      .name = "Reduce",
      .inputs = {1, 2},
      .defaults = {{"keepdims", 1}, {"noop_with_empty_axes", 0}},
      .other_attributes = {"kind"},
      .shaping_inputs = inputs_at(1),
      .types = reduce_types,
      .shapes = reduce_shapes,
      .elements = reduce_elements,
      .flops =
          [](RuleContext& context) {
            return static_cast<double>(product(context.shape(0)).value());
          },
  });
  ops.push_back({
      .name = "ArgReduce",
      .defaults = {{"axis", 0}, {"keepdims", 1}, {"select_last_index", 0}},
      .other_attributes = {"kind"},
      .types = arg_reduce_types,
      .shapes = arg_reduce_shapes,
  });
  ops.push_back({
      .name = "Softmax",
      .defaults = {{"axis", -1}, {"log", 0}},
      .types = [](RuleContext& context) { context.require_float(0); },
      .shapes = softmax_shapes,
  });
  ops.push_back(cumulative("CumSum"));
  ops.push_back(cumulative("CumProd"));
  add_spellings(ops);
}

}  // namespace tenon::core
