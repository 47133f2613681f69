// Reads a tensor between its elements, as a weighted sum that is separable by axis.
#pragma once

#include <array>
#include <span>

#include "cpu/reference/wide.hpp"

namespace tenon::reference {

/// The elements that count along one axis; any that is left out counts as zero.
struct AxisTaps {
  void add(int64_t offset, double weight) {
    if (weight == 0) return;
    offsets[count] = offset;
    weights[count++] = weight;
  }

  size_t count = 0;
  std::array<int64_t, 4> offsets;
  std::array<double, 4> weights;
};

inline double interpolate(const Reader<double>& input, int64_t start,
                          std::span<const AxisTaps> axes) {
  if (axes.empty()) return input[start];
  double sum = 0;
  for (size_t tap = 0; tap < axes[0].count; ++tap) {
    sum += axes[0].weights[tap] * interpolate(input, start + axes[0].offsets[tap], axes.subspan(1));
  }
  return sum;
}

/// Stores an interpolated value. In an integer tensor it goes to the nearest integer.
class RoundingWriter {
 public:
  explicit RoundingWriter(const sdk::Tensor& tensor)
      : writer_(tensor), is_float_(sdk::is_float(tensor.dtype())) {}

  void set(int64_t index, double value) const {
    writer_.set(index, is_float_ ? value : std::nearbyint(value));
  }

 private:
  Writer<double> writer_;
  bool is_float_;
};

}  // namespace tenon::reference
