// Walks back from attention's weights to the product of its queries and keys.
#include "core/passes/attention/weights.hpp"

#include <algorithm>
#include <cmath>

#include "core/passes/constants.hpp"

namespace tenon::core {
namespace {

/// A float32 sum with this or less is the same whatever the score, so adding it is selecting it.
constexpr double swamping = -1e30;
/// A selected score of this or less has no weight beside a real one.
constexpr double negligible = -1e9;
/// The same in float16, whose steps are 8 apart here: no real score that low would mean anything.
constexpr double negligible_half = -1e4;

bool is_float_cast(const Node& node) {
  return node.is("Cast") && sdk::is_float(node.inputs[0]->dtype()) &&
         !sdk::is_narrow(node.inputs[0]->dtype()) && node.inputs[0]->dtype() != TENON_FLOAT64 &&
         node.outputs[0]->dtype() != TENON_FLOAT64;
}

class WeightsMatcher {
 public:
  explicit WeightsMatcher(Rewriter& rewriter) : rewriter_(&rewriter) {}

  std::optional<AttentionWeights> weights(ValuePtr value, size_t readers = 1) {
    const Node* node = producer(value, readers);
    if (node == nullptr) return std::nullopt;
    if (is_float_cast(*node)) return weights(node->inputs[0]);
    if (is_nan_guard(*node)) return weights(node->inputs[2], 2);
    if (!node->is("Softmax") || node->attributes.flag("log")) return std::nullopt;
    const int64_t axis = node->attributes.integer("axis");
    if (axis != -1 && axis != std::ssize(value->facts.shape) - 1) return std::nullopt;
    return scores(node->inputs[0]);
  }

 private:
  using Match = std::optional<AttentionWeights>;

  /// Null if others read the value too. The budget keeps a long chain of sums from costing much.
  const Node* producer(const ValuePtr& value, size_t readers = 1) {
    if (budget_ == 0 || !value->facts.ranked || rewriter_->use_count(value) != readers) {
      return nullptr;
    }
    --budget_;
    return rewriter_->producer(value);
  }

  bool is_nan_guard(const Node& node) {
    if (!node.is("Where") || scalar_beside(node.inputs[1], node.inputs[2]) != 0.0) return false;
    const Node* test = producer(node.inputs[0]);
    return test != nullptr && test->is("IsNaN") && test->inputs[0] == node.inputs[2];
  }

  Match scores(const ValuePtr& value) {
    const Node* node = producer(value);
    if (node == nullptr) return std::nullopt;
    if (node->is("MatMul")) return product(*node);
    if (is_float_cast(*node)) return scores(node->inputs[0]);
    if (node->is("Reshape")) return regrouped(*node);
    if (node->is("Tanh")) return capped(*node);
    if (node->is("Add")) return added(*node);
    if (node->is("Where")) return selected(*node);
    ValuePtr unscaled = value;
    const double factor = peel_factor(*rewriter_, unscaled);
    Match match = unscaled != value ? scores(unscaled) : std::nullopt;
    if (match) scale(*match, factor);
    return match;
  }

  static Match product(const Node& node) {
    if (node.attributes.flag("transpose_b")) return std::nullopt;
    return AttentionWeights{node.inputs[0], node.inputs[1], node.outputs[0]->facts.shape};
  }

  static void scale(AttentionWeights& match, double factor) {
    match.scale *= factor;
    match.softcap *= factor;
    if (!match.maskings.empty()) match.maskings.push_back({Masking::Kind::scale, {}, factor});
  }

  Match capped(const Node& node) {
    Match match = scores(node.inputs[0]);
    if (!match || match->softcap != 0 || !match->maskings.empty()) return std::nullopt;
    match->softcap = 1;
    return match;
  }

  /// From [batch * heads, queries, keys] to [batch, heads, queries, keys] for a mask, and back.
  Match regrouped(const Node& node) {
    Match match = scores(node.inputs[0]);
    if (!match || match->product_shape.size() != 3) return std::nullopt;
    const Shape& shape = node.outputs[0]->facts.shape;
    if (shape == match->product_shape) return match;
    if (shape.size() != 4 || match->heads != 0 || !match->maskings.empty()) return std::nullopt;
    match->heads = shape[1].value_or(0);
    const bool keeps_matrices =
        std::equal(shape.end() - 2, shape.end(), match->product_shape.end() - 2);
    return keeps_matrices && match->heads > 0 ? match : std::nullopt;
  }

  static Match masked(Match match, const ValuePtr& scores, Masking masking) {
    if (!match) return match;
    const size_t rank = match->heads != 0 ? 4 : match->product_shape.size();
    const Facts& facts = masking.operand->facts;
    if (!facts.ranked || facts.rank() > rank || scores->facts.rank() != rank) return std::nullopt;
    match->maskings.push_back(std::move(masking));
    return match;
  }

  Match added(const Node& node) {
    for (const size_t i : {0, 1}) {
      const ValuePtr& operand = node.inputs[i];
      Match match = masked(scores(operand), operand, {Masking::Kind::add, node.inputs[1 - i]});
      if (match) return match;
    }
    return std::nullopt;
  }

  Match selected(const Node& node) {
    for (const size_t i : {1, 2}) {
      const ValuePtr& operand = node.inputs[i];
      std::optional<double> filler = scalar_beside(node.inputs[3 - i], operand);
      if (filler && operand->dtype() == TENON_FLOAT16 && *filler <= negligible_half) {
        filler = std::min(*filler, swamping);
      }
      if (!filler || !(*filler <= negligible)) continue;
      const auto kind = i == 1 ? Masking::Kind::keep : Masking::Kind::hide;
      return masked(scores(operand), operand, {kind, node.inputs[0], *filler});
    }
    return std::nullopt;
  }

  Rewriter* rewriter_;
  int budget_ = 32;
};

/// The number that every element of a value certainly is.
std::optional<double> uniform_number(Rewriter& rewriter, const ValuePtr& value, int depth = 8) {
  if (const TensorPtr& constant = value->constant()) {
    const double first = constant->count() == 0 ? 0 : constant->real(0);
    return is_filled_with(value, first) ? std::optional(first) : std::nullopt;
  }
  const Node* node = depth == 0 ? nullptr : rewriter.producer(value);
  if (node == nullptr) return std::nullopt;
  if (node->is("Expand")) return uniform_number(rewriter, node->inputs[0], depth - 1);
  if (!node->is("Where")) return std::nullopt;
  const std::optional<double> condition = uniform_number(rewriter, node->inputs[0], depth - 1);
  if (!condition) return std::nullopt;
  return uniform_number(rewriter, node->inputs[*condition != 0 ? 1 : 2], depth - 1);
}

bool changes_nothing(Rewriter& rewriter, const AttentionWeights& weights, const Masking& masking) {
  if (masking.kind != Masking::Kind::add || weights.heads != 0) return false;
  const Shape& shape = weights.product_shape;
  return rewriter.workspace().broadcaster.broadcast(shape, masking.operand->facts.shape) == shape &&
         uniform_number(rewriter, masking.operand) == 0.0;
}

ValuePtr apply_masking(Rewriter& rewriter, const ValuePtr& mask, const Masking& masking) {
  const auto number = [](double real) { return Builder::scalar(TENON_FLOAT32, real); };
  if (masking.kind == Masking::Kind::scale) {
    return mask ? rewriter.add("Mul", {mask, number(masking.number)}) : nullptr;
  }
  ValuePtr operand = masking.operand;
  if (masking.kind == Masking::Kind::add) {
    if (operand->dtype() != TENON_FLOAT32) {
      operand = rewriter.add("Cast", {operand}, {{"to", int{TENON_FLOAT32}}});
    }
    return mask ? rewriter.add("Add", {mask, operand}) : operand;
  }
  Values choice = {operand, mask ? mask : number(0), number(std::min(masking.number, swamping))};
  if (masking.kind == Masking::Kind::hide) std::swap(choice[1], choice[2]);
  return rewriter.add("Where", choice);
}

}  // namespace

std::optional<AttentionWeights> match_weights(Rewriter& rewriter, const ValuePtr& value) {
  std::optional<AttentionWeights> match = WeightsMatcher(rewriter).weights(value);
  if (!match) return match;
  // A selected number is made swamping, which could change how it ranks against another mask's.
  const auto is_moved = [](const Masking& masking) {
    return masking.number < 0 && masking.number > swamping;
  };
  const std::vector<Masking>& maskings = match->maskings;
  if (maskings.size() > 1 && std::any_of(maskings.begin(), maskings.end(), is_moved)) {
    return std::nullopt;
  }
  return match;
}

ValuePtr add_mask(Rewriter& rewriter, const AttentionWeights& weights) {
  ValuePtr mask;
  for (const Masking& masking : weights.maskings) {
    if (!changes_nothing(rewriter, weights, masking)) mask = apply_masking(rewriter, mask, masking);
  }
  return mask;
}

double peel_factor(Rewriter& rewriter, ValuePtr& value) {
  // A factor far from 1 may be what keeps the sums within range.
  constexpr double most_factor = 4096;
  const Node* node = rewriter.producer(value);
  if (node == nullptr || !(node->is("Mul") || node->is("Div"))) return 1;
  for (size_t i = 0; i < (node->is("Mul") ? 2 : 1); ++i) {
    const double number = scalar_beside(node->inputs[1 - i], node->inputs[i]).value_or(0);
    if (!(number >= 1 / most_factor && number <= most_factor)) continue;
    value = node->inputs[i];
    return node->is("Mul") ? number : 1 / number;
  }
  return 1;
}

}  // namespace tenon::core
