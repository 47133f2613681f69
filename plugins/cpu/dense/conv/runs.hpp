// The inner loops of a direct convolution over a staged strip.
#pragma once

#include <cstdint>
#include <span>

#include "common/gemm/finish.hpp"

namespace tenon::cpu {

/// Up to a vector of neighbouring outputs.
struct OutputRun {
  int64_t source = 0;  ///< the offset of the first one's window
  int64_t target = 0;  ///< its position
  int64_t count = 0;
};

struct RunConvolution {
  const float* strip = nullptr;
  std::span<const int64_t> term_offsets;
  /// In order of position. What lies past `positions` is left out.
  std::span<const OutputRun> runs;
  int64_t positions = 0;
  const float* weights = nullptr;  ///< [channels, terms]
  int64_t channels = 0;
  float* output = nullptr;
  int64_t output_stride = 0;
  common::gemm::Finish finish;
};

void convolve_runs(const RunConvolution& convolution);

}  // namespace tenon::cpu
