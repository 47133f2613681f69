// Windows that slide over one channel block: depthwise convolution and pooling.
#pragma once

#include <cstdint>

#include "bolt/blocks.hpp"
#include "bolt/geometry.hpp"
#include "common/expression/activation.hpp"

namespace tenon::bolt {

/// Some rows of one block's output.
struct WindowRows {
  static constexpr int64_t whole_plane = -1;

  const Geometry* geometry = nullptr;
  /// Input row y is row `y & row_mask` here, so that it may be a ring of a few rows.
  const float* input = nullptr;
  int64_t row_mask = whole_plane;
  Range rows;
  /// The first of those rows.
  float* output = nullptr;

  /// For a convolution: [tap][lane], one vector, and what follows them.
  const float* weights = nullptr;
  const float* bias = nullptr;
  common::Activation activation;
};

using WindowLoop = void (*)(const WindowRows&);

/// The fastest loop for a depthwise convolution of this geometry.
WindowLoop find_depthwise_loop(const Geometry& geometry);
/// Whether that loop shares each input among the taps that read it.
bool has_unrolled_depthwise_loop(const Geometry& geometry);

enum class Pooling : uint8_t { max, average, average_with_padding };

/// Every window must hold at least one input pixel.
WindowLoop find_pooling_loop(Pooling pooling);

}  // namespace tenon::bolt
