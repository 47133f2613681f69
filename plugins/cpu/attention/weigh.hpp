// The vector work between attention's two products: from scores to weights.
#pragma once

#include <cstdint>
#include <limits>

namespace tenon::cpu::attention {

inline constexpr float hidden = -std::numeric_limits<float>::infinity();

void scale(float* floats, int64_t count, float factor);

/// A block of keys against a panel of queries, with the queries across the lanes.
struct ScoreBlock {
  float softcap = 0;
  int64_t keys = 0;
  int64_t width = 0;            ///< whole vectors
  float* scores = nullptr;      ///< [keys, width]; they become weights
  const float* bias = nullptr;  ///< null, or [keys, width], or [keys]
  bool bias_is_by_key = false;
  /// Query i sees key j if i - j lies between these two.
  int64_t least_lead = 0;
  int64_t most_lead = 0;
};

/// The softmax of a panel of queries over the keys so far. With m the greatest score, a key's
/// weight is exp(score - m), so whenever m rises all that was summed shrinks by exp(old m - m).
struct RunningSoftmax {
  float* peaks;    ///< [width]: m
  float* totals;   ///< [width]: the sums of the weights
  float* shrinks;  ///< [width]: exp(old m - m), which the sums still lack after weigh_block
  float* sums;     ///< [value_size in whole vectors, width]: the weighted sums of the values
  int64_t value_size;
};

/// Turns the scores into weights, and brings `softmax` up to them but for its sums.
void weigh_block(const ScoreBlock& block, const RunningSoftmax& softmax);

/// Divides the sums by the totals.
void normalise(const RunningSoftmax& softmax, int64_t width);

/// Turns one query's scores into weights that sum to 1, or to 0 if all are hidden. `bias` may be
/// null.
void weigh_row(float softcap, float* scores, const float* bias, int64_t count);

void bias_from_bools(const uint8_t* bools, int64_t count, float* bias);

/// What a block of summands does.
enum class Effect : uint8_t {
  none,    ///< all are 0
  swamps,  ///< all are so low that they leave no weight beside a score above least_real_score
  other
};
inline constexpr float least_real_score = -1e29F;

Effect effect_of(const float* bias, int64_t rows, int64_t columns, int64_t stride);

}  // namespace tenon::cpu::attention
