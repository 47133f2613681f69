// The geometry of a window over a batch of channels-last images.
#pragma once

#include <tenon/sdk/window.hpp>

#include <algorithm>
#include <vector>

namespace tenon::common::integer {

/// A series is one column of pixels, and so are the rows of a matrix.
struct Images {
  /// `axes` has one entry or two.
  static Images of(int64_t count, const std::vector<sdk::WindowAxis>& axes) {
    return {count, axes.front(), axes.size() == 2 ? axes.back() : sdk::WindowAxis()};
  }

  static Images of_matrix(int64_t rows) { return {1, {.input = rows, .output = rows}, {}}; }

  /// The positions, padding included, under the windows of `outputs` neighbours.
  static int64_t reach(const sdk::WindowAxis& axis, int64_t outputs) {
    return (outputs - 1) * axis.stride + axis.span();
  }

  /// The pixels in a row with its padding.
  int64_t padded_width() const {
    return std::max(reach(columns, columns.output), columns.pad_begin + columns.input);
  }

  bool reads_padding() const {
    return rows.pad_begin != 0 || reach(rows, rows.output) > rows.input ||
           padded_width() != columns.input;
  }

  bool is_pointwise() const {
    return rows.kernel * columns.kernel == 1 && rows.stride == 1 && columns.stride == 1 &&
           !reads_padding();
  }

  /// In a band of padded rows, with `size` for each pixel: where the windows of `output_rows`
  /// start, and how far each tap is from there.
  std::vector<int32_t> window_starts(int64_t output_rows, int64_t size) const;
  std::vector<int32_t> tap_offsets(int64_t size) const;
  /// The size of that band. Throws unless 32 bits can count it.
  int64_t band_size(int64_t output_rows, int64_t size) const;

  int64_t count = 1;
  sdk::WindowAxis rows;
  sdk::WindowAxis columns;
};

}  // namespace tenon::common::integer
