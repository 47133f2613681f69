// NumPy broadcasting as strides.
#pragma once

#include <tenon/sdk/tensor.hpp>

namespace tenon::sdk {

/// The strides that read a shape as if it had been broadcast to `rank` axes: zero where it repeats.
constexpr PerAxis broadcast_strides(Dims dims, const PerAxis& strides, size_t rank) {
  PerAxis result{};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    result[rank - dims.size() + axis] = dims[axis] == 1 ? 0 : strides[axis];
  }
  return result;
}

inline PerAxis broadcast_strides(const Tensor& tensor, size_t rank) {
  return broadcast_strides(tensor.dims(), tensor.strides(), rank);
}

/// The offset, under `strides`, of the element that comes `index`-th in row-major order of `dims`.
constexpr int64_t strided_offset(int64_t index, Dims dims, const PerAxis& strides) {
  int64_t offset = 0;
  for (size_t axis = dims.size(); axis-- > 0;) {
    offset += index % dims[axis] * strides[axis];
    index /= dims[axis];
  }
  return offset;
}

}  // namespace tenon::sdk
