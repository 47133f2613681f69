// The matrix product to which direct, pointwise, transposed and Winograd convolutions reduce.
#pragma once

#include <cstdint>
#include <span>

#include "common/expression/activation.hpp"

namespace tenon::bolt {

/// Consecutive steps of the sum: the lanes of one channel block at one tap, or several planes.
struct Segment {
  /// In floats from Product::input.
  int64_t offset;
  /// For blocked input, a multiple of depth_granule().
  int64_t depth;
};

/// output[block][pixel] = activation(bias + addend + sum over k of input(pixel, k) * weights[k])
/// for the blocks of one panel.
struct Product {
  /// Step k of a segment reads input[offset + pixel * lanes + k], or, if `plane_stride` is not
  /// zero, input[offset + pixel + k * plane_stride].
  const float* input = nullptr;
  int64_t plane_stride = 0;
  std::span<const Segment> segments;
  int64_t pixels = 0;
  int64_t blocks = 0;
  /// [k][block][lane]. What follows in memory is prefetched, so it should be what is needed next.
  const float* weights = nullptr;
  /// Either may be null. `addend` is laid out as `output` is, and may be the same memory.
  const float* bias = nullptr;
  const float* addend = nullptr;
  common::Activation activation;
  float* output = nullptr;
  /// In floats, from one block to the next.
  int64_t output_stride = 0;
};

/// The most pixels that a tile of so many blocks can hold in registers.
constexpr int tile_pixels(int64_t blocks, bool many_registers) {
  if (blocks == 3) return many_registers ? 9 : 4;
  return many_registers ? 14 : 6;
}

/// The steps in one turn of a tile's loop over blocked input.
constexpr int64_t depth_granule(int64_t lanes) {
  return lanes == 1 ? 1 : 2;
}

void multiply(const Product& product);

/// The estimated time of products that make up `blocks` blocks, with all operands in cache.
double product_nanoseconds(int64_t pixels, int64_t depth, int64_t blocks);

}  // namespace tenon::bolt
