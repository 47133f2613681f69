// Linear: a product with a matrix of weights and a bias, in which quantised products meet kernels.
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"
#include "core/ops/primitives/checks.hpp"

namespace tenon::core {
namespace {

enum class Rounding : uint8_t { none, tensor, free };

Rounding rounding_of(const Attributes& attributes) {
  return static_cast<Rounding>(attributes.choice("rounding", {"none", "tensor", "free"}));
}

void linear_types(RuleContext& context) {
  context.require_float(0);
  context.require_same_dtype({0, 1, 2});
  rounding_of(context.attributes());
}

void linear_shapes(RuleContext& context) {
  Shape shape = shape_from_rank(context, 0, 1, "the input");
  const Shape& weight = context.shape(1, 2, "the weight");
  const bool is_transposed = context.attributes().flag("transpose_b");
  agreed(shape.back(), weight[is_transposed ? 1 : 0], "the input's last dimension");
  shape.back() = weight[is_transposed ? 0 : 1];
  require_shape(context, 2, {shape.back()}, "the bias");
  context.set_shape(0, std::move(shape));
}

double linear_flops(RuleContext& context) {
  return 2 * static_cast<double>(product(context.output(0).shape).value()) *
         static_cast<double>(context.shape(0).back().value());
}

Terms lower_linear(const Lowering& g) {
  Term x = g.input(0);
  if (rounding_of(g.attributes()) == Rounding::tensor) {
    const Values rounded = g.builder().add_many("DynamicQuantizeLinear", {x.value()}, {}, 3);
    x = cast(g.builder().add("DequantizeLinear", rounded), x.dtype());
  }
  const Term y = g.matmul(x, g.input(1), g.attributes().flag("transpose_b"));
  return {g.input(2).present() ? y + g.input(2) : y};
}

}  // namespace

void add_linear_ops(Ops& ops) {
  ops.push_back({.name = "Linear",
                 .inputs = {2, 3},
                 .defaults = {{"rounding", "none"}, {"transpose_b", 0}},
                 .types = linear_types,
                 .shapes = linear_shapes,
                 .lower = lowering(lower_linear),
                 .flops = linear_flops});
}

}  // namespace tenon::core
