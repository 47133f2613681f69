// The activations that more than one op applies. Fast kernels know these very spellings.
#pragma once

#include "core/ops/pointwise/term.hpp"

namespace tenon::core {

inline Term relu(const Term& x) {
  return maximum(x, 0);
}

inline Term leaky_relu(const Term& x, const Term& slope) {
  return select(x < 0, x * slope, x);
}

inline Term thresholded_relu(const Term& x, double alpha) {
  return select(x > alpha, x, 0);
}

inline Term hard_sigmoid(const Term& x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}

inline Term elu(const Term& x, double alpha) {
  return select(x < 0, scaled(expm1(x), alpha), x);
}

inline Term softsign(const Term& x) {
  return x / (abs(x) + 1);
}

inline Term swish(const Term& x, double alpha = 1) {
  return x * sigmoid(scaled(x, alpha));
}

}  // namespace tenon::core
