// Brings the many spellings of a product with quantised weights to two: Conv and Linear.
#include <algorithm>

#include "core/passes/constants.hpp"
#include "core/passes/quantised/rules.hpp"

namespace tenon::core {
namespace {

bool is_single(const ValuePtr& value) {
  return value && value->constant() && value->constant()->count() == 1;
}

/// A constant with one number, or with one for each of `count` channels.
bool is_channel_list(const ValuePtr& value, Dim count) {
  return is_single(value) || (value && value->constant() && value->facts.shape == Shape{count});
}

ValuePtr dequantised(Rewriter& rewriter, const Values& operands, int64_t axis) {
  return rewriter.add("DequantizeLinear", operands, {{"axis", axis}});
}

/// A constant matrix, before it is dequantised.
bool is_quantised_matrix(Rewriter& rewriter, const ValuePtr& value) {
  const std::optional<Quantised> weight = before_dequantising(rewriter, value);
  return weight && weight->integers->constant() && weight->integers->facts.rank() == 2;
}

bool is_bias_of(const ValuePtr& bias, const ValuePtr& result) {
  const Shape& shape = result->facts.shape;
  return bias->constant() && !shape.empty() && bias->facts.shape == Shape{shape.back()};
}

/// The other operand of a Mul whose one operand is `known`; else null.
ValuePtr other_factor(const Node* product, const ValuePtr& known) {
  if (product == nullptr || !product->is("Mul")) return nullptr;
  if (product->inputs[0] == known) return product->inputs[1];
  return product->inputs[1] == known ? product->inputs[0] : nullptr;
}

/// `sums` times `scale`, if that is MatMulInteger of a DynamicQuantizeLinear, scaled back.
ValuePtr dynamic_product(Rewriter& rewriter, const ValuePtr& sums, const ValuePtr& scale) {
  const Node* cast = rewriter.producer(sums, "Cast");
  const Node* product = cast ? rewriter.producer(cast->inputs[0], "MatMulInteger") : nullptr;
  if (product == nullptr || sums->dtype() != TENON_FLOAT32) return nullptr;
  const Node* rounding = rewriter.producer(product->inputs[0], "DynamicQuantizeLinear");
  if (rounding == nullptr || product->inputs[0] != rounding->outputs[0] ||
      product->input(2) != rounding->outputs[2] || rounding->inputs[0]->dtype() != TENON_FLOAT32) {
    return nullptr;
  }
  const ValuePtr weight = product->inputs[1];
  const ValuePtr zero_points = product->input(3);
  const ValuePtr scales = other_factor(rewriter.producer(scale), rounding->outputs[1]);
  if (!weight->constant() || weight->facts.rank() != 2 ||
      !is_channel_list(scales, weight->facts.shape[1]) || scales->facts.rank() > 1 ||
      (zero_points &&
       (!zero_points->constant() || zero_points->facts.shape != scales->facts.shape))) {
    return nullptr;
  }
  const ValuePtr x = rounding->inputs[0];
  rewriter.set_origin(product->name, product->sources);
  return rewriter.add("Linear", {x, dequantised(rewriter, {weight, scales, zero_points}, 1)},
                      {{"rounding", "tensor"}});
}

Replacement join_bias(Rewriter& rewriter, const Node& sum) {
  for (const size_t i : {0, 1}) {
    const Node* linear = rewriter.producer(sum.inputs[i], "Linear");
    if (linear == nullptr || linear->input(2) || rewriter.use_count(sum.inputs[i]) != 1 ||
        !is_bias_of(sum.inputs[1 - i], sum.inputs[i])) {
      continue;
    }
    rewriter.set_origin(linear->name, linear->sources + "+" + sum.sources);
    return Values{rewriter.add("Linear", {linear->inputs[0], linear->inputs[1], sum.inputs[1 - i]},
                               linear->attributes)};
  }
  return std::nullopt;
}

}  // namespace

/// QLinearConv and QLinearMatMul, where their weights and parameters are constants.
Replacement spell_out_integer_op(Rewriter& rewriter, Node& node) {
  const bool is_conv = node.is("QLinearConv");
  if (!is_conv && !node.is("QLinearMatMul")) return std::nullopt;
  const Values& in = node.inputs;
  const Shape& weight = in[3]->facts.shape;
  if (!in[3]->constant() || (is_conv ? weight.size() < 3 : weight.size() != 2) ||
      !std::all_of(in.begin() + 1, in.begin() + 3, is_single) ||
      !std::all_of(in.begin() + 6, in.begin() + 8, is_single) ||
      !is_channel_list(in[4], weight[is_conv ? 0 : 1]) || !in[5]->constant() ||
      in[5]->facts.shape != in[4]->facts.shape || in[1]->dtype() != TENON_FLOAT32 ||
      in[4]->dtype() != TENON_FLOAT32 || in[6]->dtype() != TENON_FLOAT32) {
    return std::nullopt;
  }
  Values operands = {dequantised(rewriter, {in[0], in[1], in[2]}, 0),
                     dequantised(rewriter, {in[3], in[4], in[5]}, is_conv ? 0 : 1)};
  if (node.input(8)) {
    operands.push_back(dequantised(rewriter, {in[8], rewriter.add("Mul", {in[1], in[4]})}, 0));
  }
  const ValuePtr real = rewriter.add(is_conv ? "Conv" : "MatMul", operands, node.attributes);
  return Values{rewriter.add("QuantizeLinear", {real, in[6], in[7]})};
}

Replacement recognise_dynamic_product(Rewriter& rewriter, Node& node) {
  for (size_t i = 0; i < 2 && node.is("Mul"); ++i) {
    const ValuePtr product = dynamic_product(rewriter, node.inputs[i], node.inputs[1 - i]);
    if (product) return Values{product};
  }
  return std::nullopt;
}

Replacement recognise_linear(Rewriter& rewriter, Node& node) {
  if (node.is("Add")) return join_bias(rewriter, node);
  const bool is_gemm = node.is("Gemm");
  if ((!is_gemm && !node.is("MatMul")) || !is_quantised_matrix(rewriter, node.inputs[1])) {
    return std::nullopt;
  }
  const Attributes& attributes = node.attributes;
  if (is_gemm && (attributes.flag("transA") || attributes.real("alpha") != 1 ||
                  (node.input(2) && (attributes.real("beta") != 1 ||
                                     !is_bias_of(node.inputs[2], node.outputs[0]))))) {
    return std::nullopt;
  }
  return Values{
      rewriter.add("Linear", node.inputs,
                   {{"transpose_b", attributes.flag(is_gemm ? "transB" : "transpose_b")}})};
}

}  // namespace tenon::core
