// Rounds a float32 weight to 8 or 4 bits.
#pragma once

#include "core/ops/quantisation.hpp"

namespace tenon::core::quantise {

/// Its channels are on axis 0.
struct RoundedWeight {
  /// With the scales and zero points.
  size_t byte_size() const;

  ValuePtr integers;
  Quantisation quantisation;
  double error = 0;  // the norm of the change over the weight's norm
};

/// With a block size of 0, symmetric int8 with a scale for each channel. Otherwise a matrix of
/// uint4 with a scale and zero point for each block of a channel. A matrix whose channels are its
/// columns is transposed. Nothing if an element is not finite. The weight must not be empty.
std::optional<RoundedWeight> round_weight(const Value& weight, bool has_channels_in_columns,
                                          int64_t block_size);

}  // namespace tenon::core::quantise
