// Recognises LayerNormalization and RMSNormalization in the arithmetic that exporters write.
//
// The division by the deviation becomes a norm with a scale of ones. The Mul and the Add that
// follow then each join it in their turn, if they vary along the normalised axes alone.
#include <algorithm>

#include "core/ops/rule_context.hpp"
#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// The two operands of an Add or a Mul, in both orders; none for any other node.
std::vector<std::pair<ValuePtr, ValuePtr>> both_orders(const Node* node, std::string_view op) {
  if (node == nullptr || !node->is(op)) return {};
  return {{node->inputs[0], node->inputs[1]}, {node->inputs[1], node->inputs[0]}};
}

/// A mean over every axis from `axis` on, which keeps them.
struct Mean {
  ValuePtr of;
  size_t axis;

  bool operator==(const Mean&) const = default;
};

/// sqrt(mean(of ^ 2) + epsilon)
struct Deviation {
  ValuePtr of;
  size_t axis;
  double epsilon;
};

class Matcher {
 public:
  explicit Matcher(Rewriter& rewriter) : rewriter_(&rewriter) {}

  std::optional<Mean> mean(const ValuePtr& value) const {
    const Node* reduce = rewriter_->producer(value, "Reduce");
    if (reduce == nullptr || reduce->attributes.string("kind") != "mean") return std::nullopt;
    const std::optional<Dims> axes = constant_integers(reduce->input(1));
    if (!axes || axes->empty() || !reduce->attributes.flag("keepdims")) return std::nullopt;
    if (!value->facts.ranked) return std::nullopt;
    const size_t rank = value->facts.rank();
    const size_t first = rank - axes->size();
    const auto is_trailing = [&](int64_t axis) { return normalise_axis(axis, rank) >= first; };
    if (!std::all_of(axes->begin(), axes->end(), is_trailing)) return std::nullopt;
    return Mean{reduce->inputs[0], first};
  }

  std::optional<Deviation> deviation(const ValuePtr& value) const {
    if (const Node* root = rewriter_->producer(value, "Sqrt")) return variance(root->inputs[0]);
    return variance(base_of_power(value, 0.5));
  }

  std::optional<Deviation> inverse_deviation(const ValuePtr& value) const {
    if (const Node* inverse = rewriter_->producer(value, "Reciprocal")) {
      return deviation(inverse->inputs[0]);
    }
    const Node* division = rewriter_->producer(value, "Div");
    if (division != nullptr && scalar_beside(division->inputs[0], division->inputs[1]) == 1.0) {
      return deviation(division->inputs[1]);
    }
    return variance(base_of_power(value, -0.5));
  }

  /// The x of which a deviation is the standard deviation, or null.
  ValuePtr centred(const Deviation& spread) const {
    const Node* difference = rewriter_->producer(spread.of, "Sub");
    if (difference == nullptr) return nullptr;
    const ValuePtr& x = difference->inputs[0];
    return mean(difference->inputs[1]) == Mean{x, spread.axis} ? x : nullptr;
  }

 private:
  ValuePtr base_of_power(const ValuePtr& value, double exponent) const {
    const Node* power = rewriter_->producer(value, "Pow");
    const bool fits =
        power != nullptr && scalar_beside(power->inputs[1], power->inputs[0]) == exponent;
    return fits ? power->inputs[0] : nullptr;
  }

  ValuePtr base_of_square(const ValuePtr& value) const {
    const Node* product = rewriter_->producer(value, "Mul");
    if (product != nullptr && product->inputs[0] == product->inputs[1]) return product->inputs[0];
    return base_of_power(value, 2);
  }

  std::optional<Deviation> variance(const ValuePtr& value) const {
    for (const auto& [term, constant] : both_orders(rewriter_->producer(value), "Add")) {
      const std::optional<double> epsilon = scalar_beside(constant, term);
      const std::optional<Mean> average = mean(term);
      if (!epsilon || !average || !(*epsilon >= 0)) continue;
      const ValuePtr base = base_of_square(average->of);
      if (base) return Deviation{base, average->axis, *epsilon};
    }
    return std::nullopt;
  }

  Rewriter* rewriter_;
};

/// The dimensions that are normalised; nothing unless they are known and hold a modest count.
std::optional<Dims> normalised_dims(const ValuePtr& x, size_t axis) {
  constexpr int64_t most_elements = int64_t{1} << 20;
  if (axis >= x->facts.shape.size()) return std::nullopt;
  const Shape shape(x->facts.shape.begin() + static_cast<ptrdiff_t>(axis), x->facts.shape.end());
  const int64_t count = product(shape).value_or(0);
  if (!all_known(shape) || count < 1 || count > most_elements) return std::nullopt;
  return to_dims(shape);
}

/// Whether a value has the normalised dimensions of x, and before them only axes of 1 that x has.
bool is_parameter(const ValuePtr& value, const ValuePtr& x, const Dims& dims) {
  const Shape& shape = value->facts.shape;
  if (shape.size() < dims.size() || shape.size() > x->facts.shape.size()) return false;
  const size_t leading = shape.size() - dims.size();
  return product(shape, 0, leading) == 1 && std::equal(dims.rbegin(), dims.rend(), shape.rbegin());
}

ValuePtr as_parameter(Builder& builder, const ValuePtr& value, const Dims& dims) {
  if (value->facts.shape.size() == dims.size()) return value;
  return builder.add("Reshape", {value, Builder::integers(dims)});
}

Values add_norm(Rewriter& rewriter, const Node& root, std::string_view op, Values inputs,
                const Deviation& spread) {
  rewriter.set_origin(root.name, std::string(op));
  return {
      rewriter.add(op, std::move(inputs), {{"axis", spread.axis}, {"epsilon", spread.epsilon}})};
}

/// x / deviation, or x * (1 / deviation).
Replacement recognise_division(Rewriter& rewriter, const Node& node) {
  const Matcher matcher(rewriter);
  std::optional<Deviation> spread;
  const auto consider = [&](const ValuePtr& numerator, const std::optional<Deviation>& found) {
    if (found && found->of == numerator) spread = found;
  };
  if (node.is("Div")) consider(node.inputs[0], matcher.deviation(node.inputs[1]));
  for (const auto& [numerator, factor] : both_orders(&node, "Mul")) {
    consider(numerator, matcher.inverse_deviation(factor));
  }
  if (!spread) return std::nullopt;
  const std::optional<Dims> dims = normalised_dims(spread->of, spread->axis);
  if (!dims) return std::nullopt;
  const ValuePtr ones = make_constant(Tensor::of_reals(TENON_FLOAT32, *dims, std::array{1.0}));
  if (const ValuePtr x = matcher.centred(*spread)) {
    return add_norm(rewriter, node, "LayerNormalization", {x, ones}, *spread);
  }
  return add_norm(rewriter, node, "RMSNormalization", {spread->of, ones}, *spread);
}

/// TensorFlow's form: x * factor + (beta - mean * factor), where factor = gamma / deviation.
Replacement recognise_distributed(Rewriter& rewriter, const Node& node, const ValuePtr& scaled,
                                  const ValuePtr& offset) {
  const Matcher matcher(rewriter);
  const Node* difference = rewriter.producer(offset, "Sub");
  if (difference == nullptr) return std::nullopt;
  const ValuePtr beta = difference->inputs[0];
  const auto scaled_x = both_orders(rewriter.producer(scaled), "Mul");
  for (const auto& [mean, factor] : both_orders(rewriter.producer(difference->inputs[1]), "Mul")) {
    for (const auto& [inverse, gamma] : both_orders(rewriter.producer(factor), "Mul")) {
      const std::optional<Deviation> spread = matcher.inverse_deviation(inverse);
      const ValuePtr x = spread ? matcher.centred(*spread) : nullptr;
      if (!spread || !x || matcher.mean(mean) != Mean{x, spread->axis}) continue;
      if (std::count(scaled_x.begin(), scaled_x.end(), std::pair(x, factor)) == 0) continue;
      const std::optional<Dims> dims = normalised_dims(x, spread->axis);
      if (!dims || !is_parameter(gamma, x, *dims) || !is_parameter(beta, x, *dims)) continue;
      const Values inputs = {x, as_parameter(rewriter, gamma, *dims),
                             as_parameter(rewriter, beta, *dims)};
      return add_norm(rewriter, node, "LayerNormalization", inputs, *spread);
    }
  }
  return std::nullopt;
}

/// A Mul becomes the scale of a norm that has none, and an Add its bias.
Replacement join_norm(Rewriter& rewriter, const Node& node, const ValuePtr& normalised,
                      const ValuePtr& parameter) {
  const Node* producer = rewriter.producer(normalised);
  if (producer == nullptr || rewriter.use_count(normalised) != 1) return std::nullopt;
  const bool is_scale = node.is("Mul");
  if (!producer->is("LayerNormalization") && !(is_scale && producer->is("RMSNormalization"))) {
    return std::nullopt;
  }
  const ValuePtr x = producer->inputs[0];
  if (producer->outputs.size() != 1 || producer->input(2) || !normalised->facts.ranked ||
      x->dtype() != TENON_FLOAT32 || (is_scale && !is_filled_with(producer->inputs[1], 1))) {
    return std::nullopt;
  }
  const size_t axis =
      normalise_axis(producer->attributes.integer("axis"), normalised->facts.rank());
  const std::optional<Dims> dims = normalised_dims(x, axis);
  if (!dims || !is_parameter(parameter, x, *dims)) return std::nullopt;
  Node norm = *producer;
  norm.inputs.resize(is_scale ? 2 : 3);
  norm.inputs.back() = as_parameter(rewriter, parameter, *dims);
  norm.outputs = new_values(1);
  return rewriter.add(std::move(norm));
}

}  // namespace

Replacement recognise_norm(Rewriter& rewriter, Node& node) {
  // The norms compute in float32, which is not what the arithmetic on any other dtype does.
  if (node.outputs[0]->dtype() != TENON_FLOAT32) return std::nullopt;
  if (Replacement norm = recognise_division(rewriter, node)) return norm;
  for (const auto& [first, second] : both_orders(&node, node.is("Mul") ? "Mul" : "Add")) {
    if (Replacement norm = join_norm(rewriter, node, first, second)) return norm;
    if (node.is("Mul")) continue;
    if (Replacement norm = recognise_distributed(rewriter, node, first, second)) return norm;
  }
  return std::nullopt;
}

}  // namespace tenon::core
