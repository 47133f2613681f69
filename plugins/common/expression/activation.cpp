// Recognises activations as the lowerings spell them.
#include "common/expression/activation.hpp"

#include <cmath>
#include <limits>
#include <optional>

namespace tenon::common {
namespace {

using Kind = Activation::Kind;

class Matcher {
 public:
  explicit Matcher(sdk::Expression expression) : expression_(expression) {}

  ActivationMatch match(int32_t last) const {
    if (at(last).dtype != TENON_FLOAT32) return {};
    const int32_t first = at(last).arguments[0];
    switch (at(last).opcode) {
      case TENON_OP_SIGMOID:
        return {{.kind = Kind::sigmoid}, first};
      case TENON_OP_TANH:
        return {{.kind = Kind::tanh}, first};
      case TENON_OP_GELU:
        return {{.kind = Kind::gelu}, first};
      case TENON_OP_GELU_TANH:
        return {{.kind = Kind::gelu_tanh}, first};
      case TENON_OP_MIN:
      case TENON_OP_MAX:
        return clamp(last);
      case TENON_OP_MUL:
        return gated(last);
      case TENON_OP_SELECT:
        return leaky(last);
      default:
        return {};
    }
  }

 private:
  const tenon_instruction& at(int32_t index) const {
    return expression_[static_cast<size_t>(index)];
  }

  std::optional<float> constant(int32_t index) const {
    if (at(index).opcode != TENON_OP_CONSTANT || at(index).dtype != TENON_FLOAT32) return {};
    const auto value = static_cast<float>(at(index).immediate.real);
    return std::isnan(value) ? std::nullopt : std::optional(value);
  }

  /// If `index` is the commutative `opcode` with a constant, stores that in `value` and moves
  /// `index` to the other argument.
  bool peel(int32_t& index, tenon_opcode opcode, float& value) const {
    if (at(index).opcode != opcode) return false;
    for (const int side : {1, 0}) {
      if (const auto found = constant(at(index).arguments[side])) {
        value = *found;
        index = at(index).arguments[1 - side];
        return true;
      }
    }
    return false;
  }

  ActivationMatch clamp(int32_t index) const {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    Activation found{.kind = Kind::clamp, .low = -infinity, .high = infinity};
    const bool has_high = peel(index, TENON_OP_MIN, found.high);
    const bool has_low = peel(index, TENON_OP_MAX, found.low);
    if (!has_high && !has_low) return {};
    if (has_high && has_low) {
      const bool shifted = peel(index, TENON_OP_ADD, found.shift);
      if (peel(index, TENON_OP_MUL, found.scale) || shifted) found.kind = Kind::hard_sigmoid;
    }
    return {found, index};
  }

  /// x * gate(x)
  ActivationMatch gated(int32_t index) const {
    for (const int side : {0, 1}) {
      const int32_t gate = at(index).arguments[1 - side];
      if (at(gate).opcode == TENON_OP_MUL) continue;
      ActivationMatch found = match(gate);
      if (found.argument != at(index).arguments[side]) continue;
      Kind& kind = found.activation.kind;
      if (kind != Kind::sigmoid && kind != Kind::hard_sigmoid) continue;
      kind = kind == Kind::sigmoid ? Kind::swish : Kind::hard_swish;
      return found;
    }
    return {};
  }

  /// x < 0 ? x * slope : x
  ActivationMatch leaky(int32_t index) const {
    const tenon_instruction& test = at(at(index).arguments[0]);
    const tenon_instruction& product = at(at(index).arguments[1]);
    const int32_t x = at(index).arguments[2];
    if (test.opcode != TENON_OP_LESS || test.arguments[0] != x) return {};
    if (constant(test.arguments[1]) != 0.0F || product.opcode != TENON_OP_MUL) return {};
    if (product.arguments[0] != x && product.arguments[1] != x) return {};
    const int32_t slope = product.arguments[product.arguments[0] == x ? 1 : 0];
    if (const auto value = constant(slope)) return {{.kind = Kind::leaky, .scale = *value}, x};
    return {};
  }

  sdk::Expression expression_;
};

}  // namespace

ActivationMatch match_activation(sdk::Expression expression, int32_t last) {
  return Matcher(expression).match(last);
}

}  // namespace tenon::common
