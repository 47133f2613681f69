// What the vector code of LayerNormalization and RMSNormalization is told.
#pragma once

#include <cstdint>

namespace tenon::cpu {

struct NormalizationRows {
  const float* input;
  /// May be `input`.
  float* output;
  int64_t count;
  int64_t size;
  float epsilon;
  bool subtracts_mean;
  /// One value for each position in a row, or null. There is no bias without a scale.
  const float* scale;
  const float* bias;
  /// One value for each row, or null.
  float* means;
  float* inverse_deviations;
};

}  // namespace tenon::cpu
