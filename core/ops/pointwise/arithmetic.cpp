// Arithmetic and the elementary functions.
#include "core/ops/pointwise/pointwise.hpp"

namespace tenon::core {
namespace {

struct Instruction {
  const char* op;
  Domain domain;
  tenon_opcode opcode;
};

constexpr std::array<Instruction, 25> instructions = {{
    {"Add", Domain::numbers, TENON_OP_ADD},    {"Sub", Domain::numbers, TENON_OP_SUB},
    {"Mul", Domain::numbers, TENON_OP_MUL},    {"Div", Domain::numbers, TENON_OP_DIV},
    {"Neg", Domain::numbers, TENON_OP_NEG},    {"Abs", Domain::numbers, TENON_OP_ABS},
    {"Sign", Domain::numbers, TENON_OP_SIGN},  {"Floor", Domain::floats, TENON_OP_FLOOR},
    {"Ceil", Domain::floats, TENON_OP_CEIL},   {"Round", Domain::floats, TENON_OP_ROUND},
    {"Sqrt", Domain::floats, TENON_OP_SQRT},   {"Exp", Domain::floats, TENON_OP_EXP},
    {"Log", Domain::floats, TENON_OP_LOG},     {"Sin", Domain::floats, TENON_OP_SIN},
    {"Cos", Domain::floats, TENON_OP_COS},     {"Tan", Domain::floats, TENON_OP_TAN},
    {"Asin", Domain::floats, TENON_OP_ASIN},   {"Acos", Domain::floats, TENON_OP_ACOS},
    {"Atan", Domain::floats, TENON_OP_ATAN},   {"Sinh", Domain::floats, TENON_OP_SINH},
    {"Cosh", Domain::floats, TENON_OP_COSH},   {"Tanh", Domain::floats, TENON_OP_TANH},
    {"Asinh", Domain::floats, TENON_OP_ASINH}, {"Acosh", Domain::floats, TENON_OP_ACOSH},
    {"Atanh", Domain::floats, TENON_OP_ATANH},
}};

/// From left to right, but by halves where there are many, since terms are walked by recursion.
Term combine(tenon_opcode opcode, std::span<const Term> x) {
  constexpr size_t most_in_turn = 16;
  if (const size_t half = x.size() / 2; x.size() > most_in_turn) {
    return operate(opcode, combine(opcode, x.first(half)), combine(opcode, x.subspan(half)));
  }
  Term result = x[0];
  for (size_t i = 1; i < x.size(); ++i) result = operate(opcode, result, x[i]);
  return result;
}

Op variadic_op(std::string name, tenon_opcode opcode) {
  return pointwise_op(std::move(name), {1, Arity::many}, Domain::numbers,
                      [opcode](const Terms& x, const Attributes&) { return combine(opcode, x); });
}

Term mean(const Terms& x, const Attributes& /*attributes*/) {
  return combine(TENON_OP_ADD, x) / x.size();
}

Term reciprocal(const Terms& x, const Attributes& /*attributes*/) {
  return 1 / x[0];
}

Term error_function(const Terms& x, const Attributes& /*attributes*/) {
  const DType dtype = x[0].dtype();
  return cast(operate(TENON_OP_ERF, cast(x[0], sdk::is_float(dtype) ? dtype : TENON_FLOAT64)),
              dtype);
}

Term modulo(const Terms& x, const Attributes& attributes) {
  return operate(attributes.flag("fmod") ? TENON_OP_FMOD : TENON_OP_MOD, x[0], x[1]);
}

Op pow_op() {
  Op op = pointwise_op("Pow", {2, 2}, Domain::numbers,
                       [](const Terms& x, const Attributes&) { return power(x[0], x[1]); });
  op.types = [](RuleContext& context) {
    require_domain(context.dtype(0), Domain::numbers, "the base");
    require_domain(context.dtype(1), Domain::numbers, "the exponent");
  };
  return op;
}

Term clip(const Terms& x, const Attributes& /*attributes*/) {
  const Term raised = x[1].present() ? maximum(x[0], x[1]) : x[0];
  return x[2].present() ? minimum(raised, x[2]) : raised;
}

Op clip_op() {
  Op op = pointwise_op("Clip", {1, 3}, Domain::numbers, clip);
  op.shapes = [](RuleContext& context) {
    for (const size_t i : {1, 2}) {
      if (!context.has_input(i) || !conflict(product(context.shape(i)), 1)) continue;
      invalid("a bound has the shape {} but must be a scalar", to_string(context.shape(i)));
    }
    context.set_shape(0, context.shape(0));
  };
  // Exporters also write a bound as a list of one, which must not add an axis to the result.
  op.lower = [](Builder& builder, const Node& node) {
    Terms x = {node.input(0), node.input(1), node.input(2)};
    for (Term& bound : std::span(x).subspan(1)) {
      if (!bound.present()) continue;
      if (bound.facts().is_static() && bound.least_rank() <= x[0].least_rank()) continue;
      bound = builder.add("Reshape", {bound.value(), Builder::integers({})});
    }
    return Values{compute(builder, clip(x, node.attributes))};
  };
  return op;
}

}  // namespace

void add_arithmetic_ops(Ops& ops) {
  for (const auto& [op, domain, opcode] : instructions) {
    ops.push_back(opcode_op(op, domain, opcode));
  }
  ops.push_back(variadic_op("Sum", TENON_OP_ADD));
  ops.push_back(variadic_op("Min", TENON_OP_MIN));
  ops.push_back(variadic_op("Max", TENON_OP_MAX));
  ops.push_back(pointwise_op("Mean", {1, Arity::many}, Domain::floats, mean));
  ops.push_back(pointwise_op("Reciprocal", {1, 1}, Domain::floats, reciprocal));
  ops.push_back(pointwise_op("Erf", {1, 1}, Domain::numbers, error_function));
  ops.push_back(pointwise_op("Mod", {2, 2}, Domain::numbers, modulo, {{"fmod", 0}}));
  ops.push_back(pow_op());
  ops.push_back(clip_op());
}

}  // namespace tenon::core
