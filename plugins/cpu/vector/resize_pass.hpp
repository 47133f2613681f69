// Resize along one axis, with its taps laid out for vector code.
#pragma once

#include <cstdint>
#include <vector>

#include "common/resize_geometry.hpp"

namespace tenon::cpu {

/// From [outer, input, inner] to [outer, output, inner]. Its work comes in lines: a whole row if
/// `inner` is 1, else the `inner` elements of one output position.
struct ResizePass {
  ResizePass(const common::ResizeAxis& axis, int64_t outer, int64_t inner);

  /// Computes the lines [begin, end).
  void run(const float* from, float* to, int64_t begin, int64_t end) const;

  int64_t input;
  int64_t output;
  int64_t taps;
  int64_t inner;
  int64_t line_count;
  /// Positions, rounded up to whole vectors: tap t of position p is entry t * pitch + p.
  int64_t pitch;
  std::vector<int32_t> indices;
  std::vector<float> weights;
  /// Where each vector's taps all lie within one vector of input, as when enlarging: the first
  /// index of that, from which `indices` then count. Otherwise empty.
  std::vector<int32_t> windows;
  /// Every position is one input element, unweighted.
  bool copies;
};

}  // namespace tenon::cpu
