// Linear quantisation, and the products of quantised tensors, which are exact in int32.
#include <tenon/sdk/narrow.hpp>

#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"
#include "core/ops/pointwise/narrow.hpp"

namespace tenon::core {
namespace {

void require_quantised(DType dtype, size_t most_bytes, std::string_view role) {
  if (sdk::is_integer(dtype) && sdk::byte_size(dtype) <= most_bytes) return;
  invalid("{} is {} but must be an integer type of at most {} bits", role, dtype_name(dtype),
          8 * most_bytes);
}

bool is_single(const Term& parameter) {
  return parameter.facts().ranked && product(parameter.facts().shape) == 1;
}

/// A scale or zero point of the whole of `x` or of each index on one axis, ready to broadcast.
Term per_axis(const Lowering& g, const Term& parameter, const Term& x, int64_t axis,
              std::string_view role) {
  if (!parameter.present() || is_single(parameter)) return g.scalar(parameter, role);
  require_shape(parameter.facts(), {known_dim(x, axis)}, role);
  return g.along(parameter.facts().ranked ? parameter : g.reshape(parameter, {-1}), x, axis);
}

/// Rounds halves to even, and saturates.
Term quantise(const Term& steps, const Term& zero_point, DType dtype) {
  return cast(zero_point.present() ? round(steps) + zero_point : round(steps), dtype);
}

Term centred(const Term& x, const Term& zero_point, DType dtype) {
  const bool shifted = zero_point.present() && zero_point.number() != 0.0;
  return shifted ? cast(x, dtype) - zero_point : cast(x, dtype);
}

// ---- QuantizeLinear and DequantizeLinear -------------------------------------------------------

/// The node's scale or zero point, ready to broadcast to input 0.
Term linear_parameter(const Lowering& g, const Term& given, std::string_view role) {
  const Term parameter = add_widened(g.builder(), given);
  const Term x = g.input(0);
  const int64_t axis = g.attributes().integer("axis");
  if (!parameter.present() || g.attributes().integer("block_size") == 0 || is_single(parameter)) {
    return per_axis(g, parameter, x, axis, role);
  }
  const int64_t block = count_attribute(g.attributes(), "block_size");
  const Term blocks = g.range(g.dim(x, axis)) / block;
  if (!x.facts().ranked) return g.gather(parameter, axis, blocks);
  Shape shape = x.facts().shape;
  shape[normalise_axis(axis, shape.size())] = ceil_div(known_dim(x, axis), block);
  return g.gather(g.with_shape(parameter, shape, role), axis, blocks);
}

/// The dtype that an attribute names, where 0 stands for `otherwise`.
DType chosen_dtype(const Lowering& g, std::string_view name, DType otherwise) {
  return g.attributes().integer(name) == 0 ? otherwise : dtype_attribute(g.attributes(), name);
}

Term linear_scale(const Lowering& g, Domain domain) {
  if (g.input(1).dtype() != TENON_FLOAT8_E8M0) g.input(1, domain, "the scale");
  return linear_parameter(g, g.input(1), "the scale");
}

/// That of QuantizeLinear's output.
DType quantised_dtype(const Lowering& g) {
  const Term zero_point = g.input(2);
  DType dtype = zero_point.present() ? zero_point.dtype() : TENON_UINT8;
  if (g.attributes().integer("output_dtype") != 0) {
    dtype = stored_dtype_attribute(g.attributes(), "output_dtype");
  }
  if (!sdk::is_narrow(dtype)) require_quantised(dtype, 2, "the output");
  if (zero_point.present() && zero_point.dtype() != dtype) {
    invalid("the zero point is {} but output_dtype is {}", dtype_name(zero_point.dtype()),
            dtype_name(dtype));
  }
  return dtype;
}

Terms lower_quantize(const Lowering& g) {
  const Term x = g.input(0, Domain::numbers, "the input");
  const Term scale = linear_scale(g, Domain::numbers);
  const Term zero_point = linear_parameter(g, g.input(2), "the zero point");
  const DType dtype = quantised_dtype(g);
  const DType precision =
      chosen_dtype(g, "precision", sdk::is_float(scale.dtype()) ? scale.dtype() : TENON_FLOAT64);
  require_domain(precision, Domain::floats, "precision");
  const Term quotient = widen(cast(x, precision)) / cast(scale, precision);
  Term steps = widen(cast(quotient, precision));
  if (!sdk::is_narrow(dtype)) return {quantise(steps, zero_point, dtype)};
  if (sdk::is_integer(dtype)) {
    const auto [least, most] = sdk::integer_range(dtype);
    steps = clamp(quantise(steps, zero_point, steps.dtype()), least, most);
  } else if (zero_point.present()) {
    steps = steps + zero_point;
  }
  return {add_conversion(g.builder(), steps, dtype, g.attributes())};
}

Terms lower_dequantize(const Lowering& g) {
  const DType stored = g.input(0).dtype();
  if (!sdk::is_narrow(stored)) require_quantised(stored, 4, "the input");
  const Term x = add_widened(g.builder(), g.input(0));
  const Term scale = linear_scale(g, Domain::floats);
  const Term zero_point =
      linear_parameter(g, g.input_like(2, 0, "the zero point"), "the zero point");
  const DType dtype = chosen_dtype(g, "output_dtype", scale.dtype());
  require_domain(dtype, Domain::floats, "the output");
  const DType wide = wide_dtype(dtype);
  const DType exact = sdk::byte_size(stored) < 4 ? wide : TENON_INT64;
  return {cast(cast(centred(x, zero_point, exact), wide) * scale, dtype)};
}

Terms lower_dynamic_quantize(const Lowering& g) {
  const Term x = g.compute(cast(g.input(0, Domain::floats, "the input"), TENON_FLOAT32));
  const Term low = minimum(g.reduce_all("min", x), 0);
  const Term high = maximum(g.reduce_all("max", x), 0);
  const Term scale = g.compute(select(equal(high, low), 1, (high - low) / 255));
  const Term zero_point = g.compute(quantise(-low / scale, {}, TENON_UINT8));
  return {quantise(x / scale, zero_point, TENON_UINT8), scale, zero_point};
}

// ---- Products ----------------------------------------------------------------------------------

/// Where the two factors of a product, and their zero points, are among a node's inputs.
struct Factors {
  size_t a;
  size_t a_zero;
  size_t b;
  size_t b_zero;
};

constexpr Factors integer_factors = {0, 2, 1, 3};
constexpr Factors scaled_factors = {0, 2, 3, 5};

/// Shapes a scale or zero point of the first or second factor so that it broadcasts.
using Spread = Term (*)(const Lowering& g, const Term& parameter, const Term& factor, bool second);

Term spread_for_conv(const Lowering& g, const Term& parameter, const Term& factor, bool second) {
  if (!second) return g.scalar(parameter, "the input's scale or zero point");
  return per_axis(g, parameter, factor, 0, "the weight's scale or zero point");
}

/// A list has a value for each row of the first factor, or each column of the second.
Term spread_for_matmul(const Lowering& g, const Term& parameter, const Term& factor, bool second) {
  constexpr std::string_view role = "a scale or zero point";
  if (parameter.present() && parameter.least_rank() > 1) return parameter;
  return per_axis(g, parameter, factor, second ? -1 : -2, role);
}

Terms centred_factors(const Lowering& g, const Factors& at, Spread spread) {
  const auto factor = [&](size_t i, size_t zero, bool second) {
    const Term x = g.input(i);
    require_quantised(x.dtype(), 1, fmt::format("input {}", i));
    return centred(x, spread(g, g.input_like(zero, i, "a zero point"), x, second), TENON_INT32);
  };
  return {factor(at.a, at.a_zero, false), factor(at.b, at.b_zero, true)};
}

Term scale_input(const Lowering& g, size_t i) {
  return g.input(i, Domain::floats, "a scale");
}

/// From the int32 sums of QLinearConv or QLinearMatMul to its output.
Term requantise(const Lowering& g, const Term& sums, const Term& a_scale, const Term& b_scale) {
  const Term scale = g.scalar(scale_input(g, 6), "the output's scale");
  const Term zero_point = g.scalar(g.input(7), "the output's zero point");
  require_quantised(zero_point.dtype(), 1, "the output's zero point");
  const Term multiplier = g.compute(widen(a_scale) * b_scale / scale);
  return quantise(cast(sums, multiplier.dtype()) * multiplier, zero_point, zero_point.dtype());
}

Terms lower_conv_integer(const Lowering& g) {
  return {g.op("Conv", centred_factors(g, integer_factors, spread_for_conv), g.attributes())};
}

Terms lower_matmul_integer(const Lowering& g) {
  return {g.op("MatMul", centred_factors(g, integer_factors, spread_for_matmul))};
}

Terms lower_qlinear_conv(const Lowering& g) {
  Terms operands = centred_factors(g, scaled_factors, spread_for_conv);
  operands.push_back(g.input(8));
  const Term sums = g.op("Conv", operands, g.attributes());
  return {requantise(g, sums, g.scalar(scale_input(g, 1), "the input's scale"),
                     per_axis(g, scale_input(g, 4), sums, 1, "the weight's scale"))};
}

Terms lower_qlinear_matmul(const Lowering& g) {
  const Term sums = g.op("MatMul", centred_factors(g, scaled_factors, spread_for_matmul));
  return {requantise(g, sums, spread_for_matmul(g, scale_input(g, 1), g.input(0), false),
                     spread_for_matmul(g, scale_input(g, 4), g.input(3), true))};
}

Op conv_op(std::string name, Arity inputs, Terms (*lower)(const Lowering&)) {
  return {.name = std::move(name),
          .inputs = inputs,
          .defaults = {{"auto_pad", "NOTSET"}, {"group", 1}},
          .other_attributes = {"dilations", "kernel_shape", "pads", "strides"},
          .lower = lowering(lower)};
}

}  // namespace

void add_quantisation_ops(Ops& ops) {
  ops.push_back(
      {.name = "QuantizeLinear",
       .inputs = {2, 3},
       .defaults =
           {{"axis", 1}, {"block_size", 0}, {"output_dtype", 0}, {"precision", 0}, {"saturate", 1}},
       .takes_narrow = true,
       .lower = lowering(lower_quantize)});
  ops.push_back({.name = "DequantizeLinear",
                 .inputs = {2, 3},
                 .defaults = {{"axis", 1}, {"block_size", 0}, {"output_dtype", 0}},
                 .takes_narrow = true,
                 .lower = lowering(lower_dequantize)});
  ops.push_back({.name = "DynamicQuantizeLinear",
                 .outputs = {3, 3},
                 .lower = lowering(lower_dynamic_quantize)});
  ops.push_back(conv_op("ConvInteger", {2, 4}, lower_conv_integer));
  ops.push_back(conv_op("QLinearConv", {8, 9}, lower_qlinear_conv));
  ops.push_back(
      {.name = "MatMulInteger", .inputs = {2, 4}, .lower = lowering(lower_matmul_integer)});
  ops.push_back(
      {.name = "QLinearMatMul", .inputs = {8, 8}, .lower = lowering(lower_qlinear_matmul)});
}

}  // namespace tenon::core
