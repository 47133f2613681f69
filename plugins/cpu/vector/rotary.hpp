// What RotaryEmbedding hands to its vector code.
#pragma once

#include <cstdint>

namespace tenon::cpu {

struct SpacedFloats {
  float operator[](int64_t i) const { return data[i * stride]; }

  const float* data;
  int64_t stride;
};

/// One head of one token.
struct RotaryHead {
  SpacedFloats input;
  SpacedFloats cosines;
  SpacedFloats sines;
  float* output;
  int64_t pairs;
};

}  // namespace tenon::cpu
