// Copies a strip of a convolution's input; strip.hpp says why.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon::cpu {

/// A run of indices along one axis of the copy: the i-th holds input `first + i * stride`, or zero
/// where there is no such input.
struct Segment {
  int64_t first = 0;
  int64_t count = 0;
};

/// The copy holds an axis's segments one after another.
struct StagedAxis {
  int64_t input = 0;
  int64_t stride = 0;
  int64_t input_pitch = 0;   ///< floats from one index to the next in the input
  int64_t staged_pitch = 0;  ///< and in the copy
  std::vector<Segment> segments;
};

struct StripLayout {
  std::vector<StagedAxis> axes;  ///< the channels, then the spatial ones
  size_t strip_axis = 0;
  int64_t floats = 0;
  bool clears = false;  ///< whether floats that the input does not cover must be zero
};

/// Copies the strip whose first output has index `first` on the strip axis.
void stage_strip(const StripLayout& layout, const float* image, int64_t first, float* copy);

}  // namespace tenon::cpu
