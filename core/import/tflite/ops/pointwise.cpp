// The operators that work element by element. Most become the op of the same meaning, which passes
// and quantised kernels know by name.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

/// Gets every input, as real numbers and in one order.
using Rule = std::function<Term(const Call&, const Terms&)>;

/// An `arity` of 0 is any.
Converter pointwise(size_t arity, Rule rule) {
  return [arity, rule = std::move(rule)](const Call& call) -> Operands {
    const size_t count = arity != 0 ? arity : std::max<size_t>(call.operands().size(), 1);
    const Order order = call.common_order(0, count);
    Terms inputs;
    for (size_t i = 0; i < count; ++i) inputs.push_back(call.real(i, order));
    return {{rule(call, inputs), order}};
  };
}

Converter renamed(size_t arity, const char* op) {
  return pointwise(arity, [op](const Call& call, const Terms& x) { return call.op(op, x); });
}

Converter with_activation(const char* op,
                          const schema::Fused* (schema::Operator::*options)() const) {
  return pointwise(2, [op, options](const Call& call, const Terms& x) {
    return activate(call, call.op(op, x), or_defaults((call.entry().*options)()).activation());
  });
}

Term clipped(const Lowering& g, const Term& x, double low, double high) {
  return g.op("Clip", {x, cast(low, x.dtype()), cast(high, x.dtype())});
}

Converter clipping(double low, double high) {
  return pointwise(
      1, [=](const Call& call, const Terms& x) { return clipped(call, x[0], low, high); });
}

Term square(const Call& call, const Terms& x) {
  return call.op("Mul", {x[0], x[0]});
}

Term squared_difference(const Call& call, const Terms& x) {
  return square(call, {call.op("Sub", x)});
}

Term reciprocal_root(const Call& call, const Terms& x) {
  return call.op("Reciprocal", {call.op("Sqrt", x)});
}

Term not_equal(const Call& call, const Terms& x) {
  return call.op("Not", {call.op("Equal", x)});
}

Term floor_divide(const Call& call, const Terms& x) {
  if (sdk::is_float(x[0].dtype())) return call.op("Floor", {call.op("Div", x)});
  return (x[0] - x[0] % x[1]) / x[1];
}

Term floor_remainder(const Call& /*call*/, const Terms& x) {
  return x[0] % x[1];
}

/// A shift by the width or more is one by the width less one.
Term shift_right(const Call& /*call*/, const Terms& x) {
  const size_t width = 8 * sdk::byte_size(x[0].dtype());
  return operate(TENON_OP_SHIFT_RIGHT, x[0], clamp(x[1], 0, width - 1));
}

Term angle(const Call& /*call*/, const Terms& operands) {
  const Term& y = operands[0];
  const Term& x = operands[1];
  const Term half_turn = select(y < 0, cast(-std::numbers::pi, y.dtype()), std::numbers::pi);
  const Term slope = select(equal(y, 0), 0, y / x);
  // The reciprocal tells -0 from 0.
  return operate(TENON_OP_ATAN, slope) + select(1 / x < 0, half_turn, 0);
}

Term leaky(const Call& call, const Terms& x) {
  return call.op("LeakyRelu", x, {{"alpha", or_defaults(call.entry().options_as_slope()).value()}});
}

Term gelu(const Call& call, const Terms& x) {
  const bool is_approximate = or_defaults(call.entry().options_as_is_approximate()).value();
  return call.op("Gelu", x, {{"approximate", is_approximate ? "tanh" : "none"}});
}

/// Rounds to a grid that is shifted a little, so that it holds zero.
Term fake_quantise(const Call& call, const Terms& x) {
  const schema::FakeQuant& options = or_defaults(call.entry().options_as_fake_quant());
  if (options.bits() < 2 || options.bits() > 16 || !(options.low() < options.high())) {
    invalid("its range or its count of bits is wrong");
  }
  const auto steps = static_cast<float>((1 << options.bits()) - (options.is_narrow() ? 2 : 1));
  const float step = (options.high() - options.low()) / steps;
  const float zero = std::round(std::clamp(-options.low() / step, 0.0F, steps));
  const double low = -zero * step;
  const Term above = clamp(x[0], low, double{(steps - zero) * step}) - low;
  return operate(TENON_OP_FLOOR, above * double{1 / step} + 0.5) * double{step} + low;
}

Operands dequantise(const Call& call) {
  const Order& order = call.operand(0).order;
  return {{call.weights(0, order), order}};
}

Converter retyping(const char* op) {
  return [op](const Call& call) -> Operands {
    const Operand& x = call.operand(0);
    return {{call.op(op, {x.value}, {{"to", call.declared_output(0).dtype()}}), x.order}};
  };
}

/// A list of conditions picks whole rows.
Operands select_rows_or_elements(const Call& call) {
  if (call.rank(0) != 1 || call.rank(1) <= 1) return renamed(3, "Where")(call);
  const Term x = call.real(1);
  return {call.op("Where", {call.along(call.stored(0), x, 0), x, call.real(2)})};
}

}  // namespace

Term activate(const Lowering& g, const Term& x, schema::Activation activation) {
  switch (activation) {
    case schema::Activation_none:
      return x;
    case schema::Activation_relu:
      return g.op("Relu", {x});
    case schema::Activation_relu1:
      return clipped(g, x, -1, 1);
    case schema::Activation_relu6:
      return clipped(g, x, 0, 6);
    case schema::Activation_tanh:
      return g.op("Tanh", {x});
    default:
      unsupported("the fused activation {} is not supported", int{activation});
  }
}

void add_pointwise(Converters& table) {
  using Names = std::initializer_list<std::pair<const char*, const char*>>;
  // clang-format off
  for (const auto& [builtin, op] : Names{
           {"ABS", "Abs"}, {"CEIL", "Ceil"}, {"COS", "Cos"}, {"ELU", "Elu"}, {"EXP", "Exp"},
           {"FLOOR", "Floor"}, {"HARD_SWISH", "HardSwish"}, {"LOG", "Log"}, {"LOGICAL_NOT", "Not"},
           {"LOGISTIC", "Sigmoid"}, {"NEG", "Neg"}, {"RELU", "Relu"}, {"ROUND", "Round"},
           {"SIGN", "Sign"}, {"SIN", "Sin"}, {"SQRT", "Sqrt"}, {"TANH", "Tanh"}}) {
    table[builtin] = renamed(1, op);
  }
  for (const auto& [builtin, op] : Names{
           {"BITWISE_XOR", "BitwiseXor"}, {"EQUAL", "Equal"}, {"GREATER", "Greater"},
           {"GREATER_EQUAL", "GreaterOrEqual"}, {"LESS", "Less"}, {"LESS_EQUAL", "LessOrEqual"},
           {"LOGICAL_AND", "And"}, {"LOGICAL_OR", "Or"}, {"MAXIMUM", "Max"}, {"MINIMUM", "Min"},
           {"POW", "Pow"}, {"PRELU", "PRelu"}}) {
    table[builtin] = renamed(2, op);
  }
  // clang-format on
  table["ADD"] = with_activation("Add", &schema::Operator::options_as_add);
  table["ADD_N"] = renamed(0, "Sum");
  table["ATAN2"] = pointwise(2, angle);
  table["BITCAST"] = retyping("BitCast");
  table["CAST"] = retyping("Cast");
  table["DENSIFY"] = [](const Call& call) { return Operands{call.operand(0)}; };
  table["DEQUANTIZE"] = dequantise;
  table["DIV"] = with_activation("Div", &schema::Operator::options_as_divide);
  table["FAKE_QUANT"] = pointwise(1, fake_quantise);
  table["FLOOR_DIV"] = pointwise(2, floor_divide);
  table["FLOOR_MOD"] = pointwise(2, floor_remainder);
  table["GELU"] = pointwise(1, gelu);
  table["LEAKY_RELU"] = pointwise(1, leaky);
  table["MUL"] = with_activation("Mul", &schema::Operator::options_as_multiply);
  table["NOT_EQUAL"] = pointwise(2, not_equal);
  table["QUANTIZE"] = dequantise;  // and its result is quantised like any other
  table["RELU6"] = clipping(0, 6);
  table["RELU_0_TO_1"] = clipping(0, 1);
  table["RELU_N1_TO_1"] = clipping(-1, 1);
  table["RIGHT_SHIFT"] = pointwise(2, shift_right);
  table["RSQRT"] = pointwise(1, reciprocal_root);
  table["SELECT"] = select_rows_or_elements;
  table["SELECT_V2"] = renamed(3, "Where");
  table["SQUARE"] = pointwise(1, square);
  table["SQUARED_DIFFERENCE"] = pointwise(2, squared_difference);
  table["SUB"] = with_activation("Sub", &schema::Operator::options_as_subtract);
}

}  // namespace tenon::core::tflite
