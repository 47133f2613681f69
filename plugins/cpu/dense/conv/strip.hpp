// The input that one strip of a convolution's output reads, arranged so that no bounds are checked.
//
// Each term of a sum is at its window's offset plus its own. A staged strip is a copy of the input
// with the padding filled in and each strided axis sorted by phase, so that neighbouring outputs
// read neighbouring floats. Windows that overlap in the input still overlap in the copy.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/dense/conv/shape.hpp"
#include "cpu/dense/conv/staging.hpp"

namespace tenon::cpu {

class Strip {
 public:
  /// For strips of up to `length` indices on the shape's strip axis. One that is not `staged` is
  /// read where it lies, and must have no padding.
  Strip(const ConvShape& shape, int64_t length, bool staged);

  /// The longest strip whose copy has about `floats` floats; at least 1.
  static int64_t length_for(const ConvShape& shape, int64_t floats);

  /// The size of the copy. It includes room to read a vector at any offset.
  int64_t scratch_floats() const { return layout_.floats; }

  const std::vector<int64_t>& term_offsets() const { return term_offsets_; }
  /// One for each line of outputs along the last axis.
  const std::vector<int64_t>& line_offsets() const { return line_offsets_; }
  /// The outputs in a line, and the distance between their windows.
  int64_t line_length() const { return line_length_; }
  int64_t line_step() const { return line_step_; }

  /// Returns what the offsets count from, for the strip that begins at index `first` of `image`,
  /// which holds one group's channels.
  const float* load(const float* image, int64_t first, float* scratch) const;

 private:
  bool staged_;
  StripLayout layout_;
  int64_t origin_ = 0;  ///< of the first window, when read in place
  std::vector<int64_t> term_offsets_;
  std::vector<int64_t> line_offsets_ = {0};
  int64_t line_length_ = 0;
  int64_t line_step_ = 0;
};

}  // namespace tenon::cpu
