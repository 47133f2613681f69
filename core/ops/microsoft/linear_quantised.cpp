// The ops that ONNX Runtime's quantiser writes. Each becomes a float op between DequantizeLinear
// and QuantizeLinear, or a MatMulInteger, which are folded as in any other model.
#include <algorithm>
#include <numeric>

#include "core/ops/microsoft/list.hpp"

namespace tenon::core {
namespace {

/// The input `first`, whose scale and zero point follow it.
Term real_input(const Lowering& g, size_t first, int64_t axis = 0) {
  const Terms operands = {required_input(g, first, "to dequantise"),
                          required_input(g, first + 1, "with its scale"), g.input(first + 2)};
  return g.op("DequantizeLinear", operands, {{"axis", axis}});
}

/// The zero point follows the scale. Without one, the result has the dtype of the input `like`.
Terms quantised_result(const Lowering& g, const Term& real, size_t scale, size_t like = 0) {
  const Term zero_point = g.input(scale + 1);
  const DType dtype = (zero_point.present() ? zero_point : g.input(like)).dtype();
  return {g.op("QuantizeLinear",
               {real, required_input(g, scale, "with the output's scale"), zero_point},
               {{"output_dtype", dtype}})};
}

/// The name of the node's op without its domain and "QLinear".
std::string_view float_op(const Lowering& g) {
  constexpr std::string_view prefix = "com.microsoft::QLinear";
  return std::string_view(g.node().op->name).substr(prefix.size());
}

Terms lower_qlinear_unary(const Lowering& g) {
  return quantised_result(g, g.op(float_op(g), {real_input(g, 0)}, g.attributes()), 3);
}

Terms lower_qlinear_binary(const Lowering& g) {
  return quantised_result(g, g.op(float_op(g), {real_input(g, 0), real_input(g, 3)}), 6);
}

Terms lower_qlinear_where(const Lowering& g) {
  return quantised_result(g, g.op("Where", {g.input(0), real_input(g, 1), real_input(g, 4)}), 7, 1);
}

/// Rotates the axes after the first by one place.
Term with_channels_moved(const Lowering& g, const Term& x, bool to_end) {
  if (!x.facts().ranked) unsupported("channels_last needs an input of known rank");
  require_least_rank(x.facts(), 3, "the input");
  Dims order(x.facts().rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, to_end ? order.begin() + 2 : order.end() - 1, order.end());
  return g.transpose(x, order);
}

Terms lower_qlinear_pool(const Lowering& g) {
  Attributes attributes = g.attributes();
  const bool is_channels_last = attributes.flag("channels_last");
  attributes.erase("channels_last");
  Term x = real_input(g, 0);
  if (is_channels_last) x = with_channels_moved(g, x, /*to_end=*/false);
  const Terms pooled = quantised_result(g, g.op(float_op(g), {x}, attributes), 3);
  return {is_channels_last ? with_channels_moved(g, pooled[0], /*to_end=*/true) : pooled[0]};
}

/// Before opset 13, Softmax takes all axes from `axis` on as one.
Terms lower_qlinear_softmax(const Lowering& g) {
  const Term x = real_input(g, 0);
  const int64_t axis = g.attributes().integer("axis");
  if (g.attributes().integer("opset") >= 13 || axis == -1) {
    return quantised_result(g, g.op("Softmax", {x}, {{"axis", axis}}), 3);
  }
  const Term rows = g.op("Softmax", {g.op("Flatten", {x}, {{"axis", axis}})});
  return quantised_result(g, g.reshape(rows, {g.shape(x)}), 3);
}

Terms lower_qlinear_concat(const Lowering& g) {
  const size_t count = g.node().inputs.size();
  Terms parts;
  for (size_t first = 2; first < count; first += 3) parts.push_back(real_input(g, first));
  return quantised_result(g, g.op("Concat", parts, g.attributes()), 0, 2);
}

/// C counts in the steps of the product, and is scaled by alpha with it.
Terms lower_qgemm(const Lowering& g) {
  Terms operands = {real_input(g, 0), real_input(g, 3, g.attributes().flag("transB") ? 0 : 1)};
  if (g.input(6).present()) {
    operands.push_back(cast(g.input(6), TENON_FLOAT32) * (g.input(1) * g.input(4)));
  }
  Attributes attributes = g.attributes();
  attributes.set({"beta", attributes.real("alpha")});
  const Term product = g.op("Gemm", operands, attributes);
  return g.input(7).present() ? quantised_result(g, product, 7) : Terms{product};
}

/// `operands` are those of MatMulInteger.
Terms scaled_integer_product(const Lowering& g, const Terms& operands, const Term& a_scale,
                             const Term& b_scale, const Term& bias) {
  const Term sums = g.op("Cast", {g.op("MatMulInteger", operands)}, {{"to", b_scale.dtype()}});
  const Term product = g.op("Mul", {sums, g.op("Mul", {a_scale, b_scale})});
  return {bias.present() ? g.op("Add", {product, bias}) : product};
}

Terms lower_integer_to_float(const Lowering& g) {
  return scaled_integer_product(g, {g.input(0), g.input(1), g.input(4), g.input(5)}, g.input(2),
                                g.input(3), g.input(6));
}

Terms lower_dynamic_matmul(const Lowering& g) {
  const Values a = g.builder().add_many("DynamicQuantizeLinear", {g.input(0).value()}, {}, 3);
  return scaled_integer_product(g, {a[0], g.input(1), a[2], g.input(3)}, a[1], g.input(2),
                                g.input(4));
}

Terms lower_as_standard(const Lowering& g) {
  const std::string_view name = g.node().op->name;
  return {
      g.op(name.substr(name.rfind(':') + 1), {g.input(0), g.input(1), g.input(2)}, g.attributes())};
}

}  // namespace

void add_linear_quantised_ops(Ops& ops) {
  const auto add = [&](Op op, Terms (*lower)(const Lowering&)) {
    ops.push_back(microsoft_op(std::move(op), lower));
  };
  add({.name = "QLinearSigmoid", .inputs = {2, 5}}, lower_qlinear_unary);
  add({.name = "QLinearLeakyRelu", .inputs = {2, 5}, .other_attributes = {"alpha"}},
      lower_qlinear_unary);
  add({.name = "QLinearAdd", .inputs = {2, 8}}, lower_qlinear_binary);
  add({.name = "QLinearMul", .inputs = {2, 8}}, lower_qlinear_binary);
  add({.name = "QLinearWhere", .inputs = {9, 9}}, lower_qlinear_where);
  add({.name = "QLinearGlobalAveragePool", .inputs = {5, 5}, .defaults = {{"channels_last", 0}}},
      lower_qlinear_pool);
  add({.name = "QLinearAveragePool",
       .inputs = {2, 5},
       .defaults = {{"channels_last", 0}},
       .other_attributes = {"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads",
                            "strides"}},
      lower_qlinear_pool);
  add({.name = "QLinearSoftmax",
       .inputs = {2, 5},
       .defaults = {{"axis", -1}},
       .other_attributes = {"opset"}},
      lower_qlinear_softmax);
  add({.name = "QLinearConcat", .inputs = {5, Arity::many}, .other_attributes = {"axis"}},
      lower_qlinear_concat);
  add({.name = "QGemm",
       .inputs = {6, 9},
       .defaults = {{"alpha", 1.0}, {"transA", 0}, {"transB", 0}}},
      lower_qgemm);
  add({.name = "MatMulIntegerToFloat", .inputs = {4, 7}}, lower_integer_to_float);
  add({.name = "DynamicQuantizeMatMul", .inputs = {3, 5}}, lower_dynamic_matmul);
  for (const char* name : {"QuantizeLinear", "DequantizeLinear"}) {
    add({.name = name, .inputs = {2, 3}, .other_attributes = {"axis"}}, lower_as_standard);
  }
}

}  // namespace tenon::core
