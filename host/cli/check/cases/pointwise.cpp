// Cases for Elementwise and the ops that lower to it, and epilogues for other ops.
#include <bit>
#include <cmath>

#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

/// An op whose inputs and result have one dtype, with a range for each input.
struct Formula {
  const char* op;
  Domain domain;
  std::vector<Spread> inputs = {{-4, 4}};
  OnnxAttributes attributes = {};
};

constexpr Spread any_sign;
constexpr Spread with_nan{.has_nan = true};
constexpr Spread positive{0.25, 4};
constexpr Spread within_one{-0.95, 0.95};

/// Those with ranges or attributes of their own.
std::vector<Formula> particular_formulas() {
  using enum Domain;
  return {
      {"Add", numbers, {any_sign, any_sign}},
      {"Sub", numbers, {any_sign, any_sign}},
      {"Mul", numbers, {any_sign, any_sign}},
      {"Div", numbers, {any_sign, positive}},
      {"Mod", numbers, {any_sign, positive}, {{"fmod", 1}}},
      {"Mod", integers, {any_sign, positive}},
      {"Pow", floats, {positive, any_sign}},
      {"Pow", integers, {{-0.3, 0.3}, {0, 0.4}}},
      {"Min", numbers, {with_nan, with_nan}},
      {"Max", numbers, {with_nan, with_nan, any_sign}},
      {"Sum", floats, {any_sign, any_sign, any_sign}},
      {"Mean", floats, {any_sign, any_sign, any_sign}},
      {"Tan", floats, {{-1.3, 1.3}}},
      {"Acosh", floats, {{1.1, 5}}},
      {"Gelu", floats, {{-4, 4}}, {{"approximate", "tanh"}}},
      {"LeakyRelu", floats, {any_sign}, {{"alpha", 0.3F}}},
      {"HardSigmoid", floats, {{-4, 4}}, {{"alpha", 0.3F}, {"beta", 0.4F}}},
      {"Elu", floats, {any_sign}, {{"alpha", 0.7F}}},
      {"BitShift", integers, {any_sign, {0, 0.7}}, {{"direction", "LEFT"}}},
      {"BitShift", integers, {{0, 12}, {0, 0.7}}, {{"direction", "RIGHT"}}},
      {"BitwiseNot", integers},
      {"Not", bools},
  };
}

std::vector<Formula> formulas() {
  using enum Domain;
  std::vector<Formula> all = particular_formulas();
  for (const char* op : {"Neg", "Abs", "Sign", "Relu"}) all.push_back({op, numbers});
  for (const char* op : {"Sqrt", "Log", "Reciprocal"}) all.push_back({op, floats, {positive}});
  for (const char* op : {"Asin", "Acos", "Atanh"}) all.push_back({op, floats, {within_one}});
  for (const char* op : {"And", "Or", "Xor"}) all.push_back({op, bools, {any_sign, any_sign}});
  for (const char* op : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}) {
    all.push_back({op, integers, {any_sign, any_sign}});
  }
  for (const char* op :
       {"Floor",    "Ceil", "Round",     "Exp",   "Sin",  "Cos",     "Atan",
        "Sinh",     "Cosh", "Tanh",      "Asinh", "Erf",  "Sigmoid", "Softplus",
        "Softsign", "Gelu", "HardSwish", "Mish",  "Selu", "Celu",    "ThresholdedRelu"}) {
    all.push_back({op, floats});
  }
  return all;
}

/// One of the inputs has the whole shape, and the others broadcast to it.
Values broadcast_inputs(Draft& draft, tenon_dtype dtype, const Shape& shape,
                        const std::vector<Spread>& spreads) {
  const int64_t whole = draft.number(0, std::ssize(spreads) - 1);
  Values inputs;
  for (const Spread& spread : spreads) {
    const Shape own = std::ssize(inputs) == whole ? shape : draft.broadcast_to(shape);
    inputs.push_back(draft.input(dtype, own, spread));
  }
  return inputs;
}

void write_formula(Draft& draft, const Formula& formula) {
  const tenon_dtype dtype = draft.dtype(formula.domain);
  const Values inputs = broadcast_inputs(draft, dtype, draft.shape(0, 5), formula.inputs);
  draft.outputs = {draft.node(formula.op, inputs, formula.attributes)};
}

void write_predicate(Draft& draft, const std::string& op) {
  const tenon_dtype result = draft.dtype(Domain::bools);
  const bool is_unary = op.starts_with("Is");
  const tenon_dtype dtype = draft.any_dtype(is_unary ? Domain::floats : Domain::numbers);
  const Shape shape = draft.shape(0, 4);
  const auto operand = [&](const Shape& own) {
    return draft.filled_input(dtype, own, [&](size_t, size_t) {
      return draft.pick<Number>({1, 0, 2, -1, 0.5, INFINITY, -INFINITY, NAN});
    });
  };
  Values inputs = {operand(shape)};
  if (!is_unary) inputs.push_back(operand(draft.broadcast_to(shape)));
  draft.outputs = {draft.node(op, inputs, {}, result)};
}

void write_where(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::any);
  const Shape shape = draft.shape(0, 4);
  const Value condition = draft.input(TENON_BOOL, draft.broadcast_to(shape));
  const Values sides = broadcast_inputs(draft, dtype, shape, {{}, {}});
  draft.outputs = {draft.node(op, {condition, sides[0], sides[1]}, {}, dtype)};
  draft.is_exact = true;
}

void write_clip(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::numbers);
  const Value x = draft.input(dtype, draft.shape(0, 4));
  const Value low = draft.chance(0.2) ? Value() : draft.weights(dtype, {});
  const Value high = draft.chance(0.2) ? Value() : draft.constant(dtype, {}, {1.5, 1.9});
  draft.outputs = {draft.node(op, {x, low, high})};
}

void write_prelu(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Shape shape = draft.shape(1, 4);
  draft.outputs = {
      draft.node(op, {draft.input(dtype, shape), draft.input(dtype, draft.broadcast_to(shape))})};
}

void write_cast(Draft& draft, const std::string& op) {
  const tenon_dtype to = draft.dtype(Domain::any);
  const tenon_dtype from = draft.any_dtype(Domain::any);
  const Value x = draft.input(from, draft.shape(0, 4), {-300, 300});
  draft.outputs = {draft.node(op, {x}, {{"to", to}}, to)};
}

void write_bit_cast(Draft& draft, const std::string& op) {
  const tenon_dtype to = draft.dtype(Domain::numbers);
  const size_t size = sdk::byte_size(to);
  const std::array signed_types = {TENON_INT8, TENON_INT16, TENON_INT32, TENON_INT64};
  const int64_t largest = INT64_MAX >> (65 - 8 * size);
  const Value x = draft.filled_input(signed_types.at(std::countr_zero(size)), draft.shape(0, 4),
                                     [&](size_t, size_t) { return draft.number(0, largest); });
  draft.require_opset(26);
  draft.outputs = {draft.node(op, {x}, {{"to", to}}, to)};
  draft.is_exact = true;
}

Value combine(Draft& draft, const Value& result, const Value& operand) {
  const char* op = draft.pick({"Add", "Add", "Mul", "Sub", "Max"});
  return draft.node(op, draft.chance(0.3) ? Values{operand, result} : Values{result, operand});
}

/// Several ops, which the host merges into one expression.
void write_chain(Draft& draft, const std::string& /*op*/) {
  const tenon_dtype dtype = draft.dtype(Domain::numbers);
  const Shape shape = draft.shape(1, 4);
  const Value first = draft.input(dtype, shape);
  Value result = first;
  for (int64_t count = draft.number(2, 4); count > 0; --count) {
    const Value other = draft.chance(0.3) ? first : draft.input(dtype, draft.broadcast_to(shape));
    result = activate(draft, combine(draft, result, other));
  }
  draft.outputs = {result};
  draft.magnitude = 4;
}

/// A residual, a bias, a scalar or a mixture, as far as the result's dimensions are known.
Value epilogue_operand(Draft& draft, tenon_dtype dtype, Integers dims) {
  const int64_t form = draft.number(0, 5);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const std::array keeps = {
        true, true, axis == 1, axis + 1 == dims.size(), false, draft.chance(0.5)};
    if (!at_axis(keeps, form) || dims[axis] <= 0) dims[axis] = 1;
  }
  while (!dims.empty() && dims[0] == 1 && draft.chance(0.5)) dims.erase(dims.begin());
  if (form >= 2 && draft.chance(0.6)) return draft.constant(dtype, dims);
  return draft.input(dtype, {dims.begin(), dims.end()});
}

}  // namespace

Value activate(Draft& draft, const Value& value) {
  if (!sdk::is_float(value.dtype)) return draft.node(draft.pick({"Relu", "Abs"}), {value});
  const std::string op =
      draft.pick({"Relu", "Clip", "Sigmoid", "Tanh", "HardSwish", "Gelu", "LeakyRelu", "Swish"});
  if (op == "Swish") return draft.node("Mul", {value, draft.node("Sigmoid", {value})});
  if (op != "Clip") return draft.node(op, {value});
  return draft.node(op, {value, draft.scalar(value.dtype, 0), draft.scalar(value.dtype, 1.5)});
}

void add_epilogue(Draft& draft, const Integers& dims) {
  Value& result = draft.outputs[0];
  if (result.dtype == TENON_BOOL) {
    result = draft.node("Not", {result});
    return;
  }
  const int64_t operands = draft.number(0, 2);
  for (int64_t i = 0; i < operands; ++i) {
    result = combine(draft, result, epilogue_operand(draft, result.dtype, dims));
  }
  if (operands == 0 || draft.chance(0.6)) result = activate(draft, result);
  draft.is_exact = false;
  // An activation shrinks the result, but not the errors that it has already.
  draft.magnitude = 2 * std::max(draft.magnitude, 1.0);
}

void add_pointwise_generators(Generators& all) {
  for (const Formula& formula : formulas()) {
    all.push_back({formula.op, "Elementwise",
                   [formula](Draft& draft, const std::string&) { write_formula(draft, formula); }});
  }
  for (const char* op :
       {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf"}) {
    all.push_back({op, "Elementwise", write_predicate});
  }
  all.push_back({"Where", "Elementwise", write_where});
  all.push_back({"Clip", "Elementwise", write_clip});
  all.push_back({"PRelu", "Elementwise", write_prelu});
  all.push_back({"BitCast", "Elementwise", write_bit_cast});
  // These two have the most to vary.
  all.insert(all.end(), 4, {"Cast", "Elementwise", write_cast});
  all.insert(all.end(), 8, {"", "Elementwise", write_chain});
  all.push_back({"", "Subgraph", write_chain});
}

}  // namespace tenon::cli
