// The equations of the recurrent cells, and the activations that they can be given.
#include "core/ops/composite/cells.hpp"

#include <strings.h>

#include <algorithm>

#include "core/ops/pointwise/activations.hpp"

namespace tenon::core {
namespace {

struct NamedActivation {
  const char* name;
  /// The defaults of the parameters that it has.
  std::optional<double> alpha;
  std::optional<double> beta;
  Term (*apply)(const Term& x, double alpha, double beta);
};

// clang-format off
constexpr std::array<NamedActivation, 11> named_activations = {{
    {"Sigmoid", {}, {}, [](const Term& x, double, double) { return sigmoid(x); }},
    {"Tanh", {}, {}, [](const Term& x, double, double) { return tanh(x); }},
    {"Relu", {}, {}, [](const Term& x, double, double) { return relu(x); }},
    {"Softsign", {}, {}, [](const Term& x, double, double) { return softsign(x); }},
    {"Softplus", {}, {}, [](const Term& x, double, double) { return softplus(x); }},
    {"Elu", 1, {}, [](const Term& x, double a, double) { return elu(x, a); }},
    {"LeakyRelu", 0.01, {}, [](const Term& x, double a, double) { return leaky_relu(x, a); }},
    {"ThresholdedRelu", 1, {}, [](const Term& x, double a, double) { return select(x < a, 0, x); }},
    {"HardSigmoid", 0.2, 0.5, hard_sigmoid},
    {"Affine", 1, 0, [](const Term& x, double a, double b) { return x * a + b; }},
    {"ScaledTanh", 1, 1, [](const Term& x, double a, double b) { return tanh(x * b) * a; }},
}};
// clang-format on

const NamedActivation& find_activation(const std::string& name) {
  for (const NamedActivation& entry : named_activations) {
    if (strcasecmp(entry.name, name.c_str()) == 0) return entry;
  }
  invalid("the activation \"{}\" is unknown", name);
}

/// Only an activation that has the parameter takes the next of the values that are left.
double take_parameter(std::span<const double>& left, std::optional<double> standard) {
  if (!standard || left.empty()) return standard.value_or(0);
  const double value = left.front();
  left = left.subspan(1);
  return value;
}

/// Applies activation `i` to a gate's sum, which `clip` bounds first.
Term activate(const Lowering& g, const RecurrentCell& cell, size_t i, const Term& sum) {
  if (!g.attributes().has("clip")) return cell.activations[i](sum);
  const double clip = g.attributes().real("clip");
  return cell.activations[i](clamp(sum, -clip, clip));
}

/// `count` gates from the `first`, of those that lie side by side on an axis.
Term gate(const Lowering& g, const RecurrentCell& cell, const Term& all, int64_t first,
          int64_t count = 1, int64_t axis = -1) {
  return g.slice(all, axis, cell.hidden_size * first, cell.hidden_size * (first + count));
}

}  // namespace

std::vector<Activation> read_activations(const Attributes& attributes,
                                         const std::vector<std::string>& standard,
                                         size_t directions) {
  const std::vector<std::string>& names = attributes.strings("activations");
  const size_t count = standard.size() * directions;
  // RNN's own default names two directions' activations, however many there are.
  if (!names.empty() && names.size() != count && names.size() != 2 * standard.size()) {
    invalid("it names {} activations but needs {}", names.size(), count);
  }
  std::span<const double> alphas = attributes.reals("activation_alpha");
  std::span<const double> betas = attributes.reals("activation_beta");
  std::vector<Activation> activations;
  for (size_t i = 0; i < count; ++i) {
    const NamedActivation& named =
        find_activation(names.empty() ? standard[i % standard.size()] : names[i]);
    const double alpha = take_parameter(alphas, named.alpha);
    const double beta = take_parameter(betas, named.beta);
    activations.emplace_back(
        [apply = named.apply, alpha, beta](const Term& x) { return apply(x, alpha, beta); });
  }
  return activations;
}

Term rounded_to_grid(const Term& x, std::span<const double> grid) {
  return clamp(round(x / grid[0]), grid[1], grid[2]) * grid[0];
}

Terms rnn_step(const Lowering& g, const RecurrentCell& cell, const Terms& states,
               const Term& gates) {
  return {activate(g, cell, 0, g.matmul(states[0], cell.recurrence, true) + gates)};
}

/// The gates are in the order update, reset, candidate.
Terms gru_step(const Lowering& g, const RecurrentCell& cell, const Terms& states,
               const Term& gates) {
  const Term& h = states[0];
  const auto recur = [&](const Term& x, int64_t first, int64_t count) {
    return g.matmul(x, gate(g, cell, cell.recurrence, first, count, 0), true);
  };
  const Term both = g.compute(activate(g, cell, 0, recur(h, 0, 2) + gate(g, cell, gates, 0, 2)));
  const Term update = gate(g, cell, both, 0);
  const Term reset = gate(g, cell, both, 1);
  Term carried;
  if (g.attributes().flag("linear_before_reset")) {
    carried = recur(h, 2, 1);
    carried = reset * (cell.late_bias.present() ? carried + cell.late_bias : carried);
  } else {
    carried = recur(reset * h, 2, 1);
  }
  const Term candidate = activate(g, cell, 1, carried + gate(g, cell, gates, 2));
  return {(1 - update) * candidate + update * h};
}

/// The gates are in the order input, output, forget, candidate; so are the first three's peepholes.
Terms lstm_step(const Lowering& g, const RecurrentCell& cell, const Terms& states,
                const Term& gates) {
  const Term sums = g.compute(g.matmul(states[0], cell.recurrence, true) + gates);
  const auto opening = [&](int64_t i, const Term& c) {
    const Term sum = gate(g, cell, sums, i);
    return activate(g, cell, 0,
                    cell.peepholes.present() ? sum + gate(g, cell, cell.peepholes, i) * c : sum);
  };
  const Term input = opening(0, states[1]);
  const Term forget = g.attributes().flag("input_forget") ? 1 - input : opening(2, states[1]);
  Term c = forget * states[1] + input * activate(g, cell, 1, gate(g, cell, sums, 3));
  if (g.attributes().has("cell_clip")) {
    c = clamp(c, -g.attributes().real("cell_clip"), g.attributes().real("cell_clip"));
  }
  c = g.compute(c);
  const Term h = opening(1, c) * cell.activations[2](c);
  const std::vector<double>& grid = g.attributes().reals("hidden_grid");
  return {grid.empty() ? h : rounded_to_grid(h, grid), c};
}

}  // namespace tenon::core
