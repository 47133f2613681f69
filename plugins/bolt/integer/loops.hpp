// The vector loops of depthwise convolution and resampling on channels-last bytes.
#pragma once

#include <span>

#include "bolt/simd/blend.hpp"
#include "common/gemm/grid.hpp"
#include "common/integer/images.hpp"
#include "common/integer/scaling.hpp"

namespace tenon::bolt {

/// The output pixels whose sums are in registers at once.
inline constexpr int64_t depthwise_pixels = 8;

struct DepthwiseBand {
  const common::integer::Images& images;
  common::integer::Source image;
  common::gemm::Range rows;  ///< of the output
  /// In `floats`.
  const int32_t* starts;
  std::span<const int32_t> taps;
  const float* weights;
  /// Room for the padded input rows of one vector of channels, and `depthwise_pixels` more.
  float* floats;
};

void convolve_band(const DepthwiseBand& band, const common::integer::Block& block,
                   const common::integer::Destination& destination);

/// One output row. The input rows that `rows` names, of `length` bytes each, are first folded into
/// `buffer`, and each output pixel then folds those of its pixels that `columns` names.
struct ResampledRow {
  common::integer::Source input;
  BlendTaps rows;
  int64_t length;
  const BlendAxis& columns;
  int64_t channels;
  /// Room for a vector of floats more than `length`.
  void* buffer;
  common::integer::Coding result;
  uint8_t* output;
};

/// Weighted sums of what the bytes stand for.
void blend_bytes(const ResampledRow& row);
/// The greatest bytes, whatever the weights.
void pick_bytes(const ResampledRow& row);

}  // namespace tenon::bolt
