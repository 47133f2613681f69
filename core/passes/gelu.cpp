// Recognises Gelu in the arithmetic that exporters write.
//
// They order and group its factors in many ways, so the arithmetic is multiplied out. With a gate
// g = erf(x / sqrt(2)) or tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)), it must be x / 2 + x * g / 2.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

constexpr size_t powers_of_x = 4;
constexpr size_t terms = 2 * powers_of_x;
/// The coefficients of 1, x, x^2 and x^3, and then of those times the gate.
using Polynomial = std::array<double, terms>;

constexpr double tanh_slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Polynomial gated_half = {0, 0.5, 0, 0, 0, 0.5};
constexpr Polynomial erf_argument = {0, 1 / std::numbers::sqrt2};
constexpr Polynomial tanh_argument = {0, tanh_slope, 0, tanh_slope * 0.044715};

/// As near as a few float32 constants can come.
bool matches(const std::optional<Polynomial>& found, const Polynomial& wanted) {
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 5e-7 * std::abs(b); };
  return found && std::equal(found->begin(), found->end(), wanted.begin(), is_near);
}

std::optional<Polynomial> multiply(const Polynomial& a, const Polynomial& b) {
  Polynomial product{};
  for (size_t i = 0; i < terms; ++i) {
    for (size_t j = 0; j < terms; ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i % powers_of_x + j % powers_of_x >= powers_of_x || i + j >= terms) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

bool is_arithmetic(const Node* node) {
  return node != nullptr &&
         (node->is("Add") || node->is("Mul") || node->is("Div") || node->is("Pow"));
}

/// Multiplies arithmetic out in terms of x and the gate.
struct Expander {
  static constexpr int deepest = 6;

  std::optional<Polynomial> of_value(const ValuePtr& value, int depth = 0) const {
    if (value == x) return Polynomial{0, 1};
    if (value == gate) return Polynomial{0, 0, 0, 0, 1};
    if (const std::optional<double> number = scalar_beside(value, x)) return Polynomial{*number};
    const Node* node = rewriter->producer(value);
    return is_arithmetic(node) && depth < deepest ? of_node(*node, depth + 1) : std::nullopt;
  }

  std::optional<Polynomial> of_node(const Node& node, int depth = 0) const {
    std::optional<Polynomial> left = of_value(node.inputs[0], depth);
    if (!left) return std::nullopt;
    if (node.is("Div") || node.is("Pow")) {
      const double number = scalar_beside(node.inputs[1], x).value_or(0);
      if (node.is("Div")) return number == 0 ? std::nullopt : multiply(*left, {1 / number});
      const std::optional<Polynomial> square = multiply(*left, *left);
      if (number == 3 && square) return multiply(*square, *left);
      return number == 2 ? square : std::nullopt;
    }
    const std::optional<Polynomial> right = of_value(node.inputs[1], depth);
    if (!right) return std::nullopt;
    if (node.is("Mul")) return multiply(*left, *right);
    for (size_t i = 0; i < terms; ++i) (*left)[i] += (*right)[i];
    return left;
  }

  Rewriter* rewriter;
  ValuePtr x;
  ValuePtr gate;
};

/// The values that a node reads, directly or through a few steps of arithmetic.
Values nearby_operands(Rewriter& rewriter, const Node& root) {
  constexpr int steps = 2;
  Values operands = root.inputs;
  size_t visited = 0;
  for (int step = 0; step < steps; ++step) {
    for (const size_t end = operands.size(); visited < end; ++visited) {
      const Node* node = rewriter.producer(operands[visited]);
      if (!is_arithmetic(node)) continue;
      operands.insert(operands.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  return operands;
}

}  // namespace

Replacement recognise_gelu(Rewriter& rewriter, Node& node) {
  if (!is_arithmetic(&node) || node.outputs[0]->dtype() != TENON_FLOAT32) return std::nullopt;
  const Values operands = nearby_operands(rewriter, node);
  for (const ValuePtr& gate : operands) {
    const Node* function = rewriter.producer(gate);
    if (function == nullptr || !(function->is("Erf") || function->is("Tanh"))) continue;
    const bool is_erf = function->is("Erf");
    for (const ValuePtr& x : operands) {
      const Expander expander{&rewriter, x, gate};
      if (x->constant() || !matches(expander.of_node(node), gated_half)) continue;
      const Polynomial& argument = is_erf ? erf_argument : tanh_argument;
      if (!matches(expander.of_value(function->inputs[0]), argument)) continue;
      rewriter.set_origin(node.name, "Gelu");
      return Values{rewriter.add("Gelu", {x}, {{"approximate", is_erf ? "none" : "tanh"}})};
    }
  }
  return std::nullopt;
}

}  // namespace tenon::core
