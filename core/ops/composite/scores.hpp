// The stages of attention, for the lowerings that hold all its scores at once.
#pragma once

#include <limits>

#include "core/ops/composite/lowering.hpp"

namespace tenon::core {

/// What is added to the score of a key that is hidden.
inline constexpr double hidden_score = -std::numeric_limits<double>::infinity();

/// A mask of bools or floats as a summand.
Term mask_as_bias(const Term& mask, DType dtype);

/// The operands have the shapes of ScaledAttention's.
struct AttentionOperands {
  Term queries;
  Term keys;
  Term values;
  Term scale;
  double softcap = 0;
  Term bias;                  // may be absent
  bool may_hide_all = false;  // whether the bias can hide every key from a query
  DType softmax_dtype = TENON_FLOAT32;
};

struct AttentionStages {
  Term scores;
  Term capped;
  Term biased;
  Term weights;
  Term result;  // [batch, heads, queries, value size]
};

AttentionStages attend(const Lowering& g, const AttentionOperands& operands);

}  // namespace tenon::core
