// The activation functions.
#include "core/ops/pointwise/activations.hpp"

#include "core/ops/pointwise/pointwise.hpp"

namespace tenon::core {
namespace {

using Activation = std::function<Term(const Term&, const Attributes&)>;

Op activation_op(std::string name, const Activation& activation, Attributes defaults = {},
                 Domain domain = Domain::floats) {
  const auto formula = [activation](const Terms& x, const Attributes& attributes) {
    return activation(x[0], attributes);
  };
  return pointwise_op(std::move(name), {1, 1}, domain, formula, std::move(defaults));
}

Op plain_op(std::string name, Term (*activation)(const Term&), Domain domain = Domain::floats) {
  const auto formula = [activation](const Term& x, const Attributes&) { return activation(x); };
  return activation_op(std::move(name), formula, {}, domain);
}

/// An activation whose one attribute is `alpha`.
Op alpha_op(std::string name, float standard, Term (*activation)(const Term&, double)) {
  const auto formula = [activation](const Term& x, const Attributes& attributes) {
    return activation(x, attributes.real("alpha"));
  };
  return activation_op(std::move(name), formula, {{"alpha", standard}});
}

Term hard_swish(const Term& x) {
  return x * hard_sigmoid(x, 1.0 / 6, 0.5);
}

Term mish(const Term& x) {
  return x * tanh(softplus(x));
}

Term celu(const Term& x, double alpha) {
  return select(x < 0, expm1(x / alpha) * alpha, x);
}

Term selu(const Term& x, const Attributes& attributes) {
  return elu(x, attributes.real("alpha")) * attributes.real("gamma");
}

Term gelu(const Term& x, const Attributes& attributes) {
  const bool exact = attributes.choice("approximate", {"none", "tanh"}) == 0;
  return operate(exact ? TENON_OP_GELU : TENON_OP_GELU_TANH, x);
}

Term shrink(const Term& input, const Attributes& attributes) {
  const Term x = sdk::is_float(input.dtype()) ? input : cast(input, TENON_FLOAT64);
  const double bias = attributes.real("bias");
  const double lambda = attributes.real("lambd");
  return cast(select(x < -lambda, x + bias, select(x > lambda, x - bias, 0)), input.dtype());
}

Op hard_sigmoid_op() {
  const auto formula = [](const Term& x, const Attributes& attributes) {
    return hard_sigmoid(x, attributes.real("alpha"), attributes.real("beta"));
  };
  return activation_op("HardSigmoid", formula, {{"alpha", 0.2F}, {"beta", 0.5}});
}

Op prelu_op() {
  Op op = pointwise_op("PRelu", {2, 2}, Domain::numbers,
                       [](const Terms& x, const Attributes&) { return leaky_relu(x[0], x[1]); });
  op.shapes = [](RuleContext& context) {
    require_broadcasts_to(context.shape(1), context.shape(0), "the slope");
    context.set_shape(0, context.shape(0));
  };
  return op;
}

}  // namespace

void add_activation_ops(Ops& ops) {
  ops.push_back(plain_op("Relu", relu, Domain::numbers));
  ops.push_back(plain_op("Sigmoid", sigmoid));
  ops.push_back(plain_op("Softplus", softplus));
  ops.push_back(plain_op("Softsign", softsign));
  ops.push_back(plain_op("HardSwish", hard_swish));
  ops.push_back(plain_op("Mish", mish));
  ops.push_back(alpha_op("LeakyRelu", 0.01F,
                         [](const Term& x, double alpha) { return leaky_relu(x, alpha); }));
  ops.push_back(alpha_op("ThresholdedRelu", 1, thresholded_relu));
  ops.push_back(alpha_op("Elu", 1, elu));
  ops.push_back(alpha_op("Celu", 1, celu));
  ops.push_back(alpha_op("Swish", 1, swish));
  ops.push_back(activation_op("Selu", selu, {{"alpha", 1.67326319F}, {"gamma", 1.05070102F}}));
  ops.push_back(activation_op("Gelu", gelu, {{"approximate", "none"}}));
  ops.push_back(activation_op("Shrink", shrink, {{"bias", 0.0}, {"lambd", 0.5}}, Domain::numbers));
  ops.push_back(hard_sigmoid_op());
  ops.push_back(prelu_op());
}

}  // namespace tenon::core
