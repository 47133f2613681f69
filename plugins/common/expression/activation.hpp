// The activations that a kernel can apply to a vector, and how to find one in an expression.
#pragma once

#include <tenon/sdk/node.hpp>

#include <cstdint>

namespace tenon::common {

/// activation-inl.hpp applies one.
struct Activation {
  enum class Kind : uint8_t {
    none,
    clamp,         ///< to [low, high]; Relu is [0, infinity]
    hard_sigmoid,  ///< x * scale + shift, clamped to [low, high]
    hard_swish,    ///< x times that
    leaky,         ///< x * scale where x is negative
    sigmoid,
    swish,
    tanh,
    gelu,
    gelu_tanh,
  };

  Kind kind = Kind::none;
  float low = 0;
  float high = 0;
  float scale = 1;
  float shift = 0;
};

struct ActivationMatch {
  Activation activation;
  /// The instruction to which the activation is applied.
  int32_t argument = -1;
};

/// The longest float32 activation that ends at instruction `last`; its kind is `none` if there is
/// none. `expression` must be as `simplified` leaves it.
ActivationMatch match_activation(sdk::Expression expression, int32_t last);

}  // namespace tenon::common
