// Reads how attention's weights were made from the product of its queries and keys.
#pragma once

#include <optional>

#include "core/passes/rewriter.hpp"

namespace tenon::core {

/// One thing that is done to the scores after they are scaled and capped.
struct Masking {
  enum class Kind : uint8_t {
    add,    // scores + operand
    keep,   // operand ? scores : number
    hide,   // operand ? number : scores
    scale,  // scores * number, after some other masking
  };

  Kind kind;
  ValuePtr operand;
  double number = 0;
};

/// softmax(maskings(softcap * tanh(scale * queries keys / softcap)))
struct AttentionWeights {
  ValuePtr queries;
  ValuePtr keys;  // [..., size, keys]
  Shape product_shape;
  double scale = 1;
  double softcap = 0;
  std::vector<Masking> maskings;  // in order
  /// If the product has rank 3 and is masked as [batch, heads, queries, keys]: those heads.
  int64_t heads = 0;
};

/// Nothing unless the value is such weights, and nothing else reads any stage of them.
std::optional<AttentionWeights> match_weights(Rewriter& rewriter, const ValuePtr& value);

/// All the maskings as one float32 summand; null if they change nothing.
ValuePtr add_mask(Rewriter& rewriter, const AttentionWeights& weights);

/// Replaces a value that is another times a positive number by that other, and gives the number;
/// else 1.
double peel_factor(Rewriter& rewriter, ValuePtr& value);

}  // namespace tenon::core
