// The geometry of a window over a batch of images. A 1-D tensor is a batch of single rows.
#pragma once

#include <tenon/sdk/window.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "bolt/blocks.hpp"

namespace tenon::bolt {

struct Geometry {
  /// `axes` has one entry or two.
  static Geometry of(int64_t images, const std::vector<sdk::WindowAxis>& axes) {
    return {images, axes.size() == 2 ? axes.front() : sdk::WindowAxis(), axes.back()};
  }

  int64_t input_pixels() const { return rows.input * columns.input; }
  int64_t output_pixels() const { return rows.output * columns.output; }
  int64_t taps() const { return rows.kernel * columns.kernel; }

  /// Whether each output pixel reads the input pixel at its own place, and no other.
  bool is_pointwise() const { return maps_onto_itself(rows) && maps_onto_itself(columns); }

  /// The input rows, padding aside, between the first and the last that these output rows read.
  Range rows_read_by(Range output) const {
    const int64_t begin = output.begin * rows.stride - rows.pad_begin;
    const int64_t end = (output.end - 1) * rows.stride - rows.pad_begin + rows.span();
    return {std::clamp<int64_t>(begin, 0, rows.input), std::clamp<int64_t>(end, 0, rows.input)};
  }

  int64_t images = 1;
  sdk::WindowAxis rows;
  sdk::WindowAxis columns;

  static bool maps_onto_itself(const sdk::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
  }
};

}  // namespace tenon::bolt
