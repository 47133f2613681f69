// MatMul's operands as a batch of matrix products, whatever their ranks and strides.
#pragma once

#include <tenon/sdk/broadcast.hpp>
#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <utility>

namespace tenon::sdk {

/// One operand. A vector is a matrix whose missing axis has stride zero.
struct MatrixBatch {
  PerAxis batch_strides{};
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

/// output[batch, m, n] = a[batch, m, k] * b[batch, k, n], with a dense output.
struct MatMulLayout {
  MatMulLayout(const Tensor& left, const Tensor& right, const Tensor& output, bool transpose_b)
      : batch_rank(std::max({left.rank(), right.rank(), size_t{2}}) - 2),
        m(left.rank() == 1 ? 1 : left.dim(-2)),
        k(left.dim(-1)),
        n(right.rank() == 1 ? 1 : right.dim(transpose_b ? -2 : -1)),
        a(matrices(left)),
        b(matrices(right)) {
    std::copy_n(output.dims().begin(), batch_rank, batch_dims.begin());
    if (transpose_b || right.rank() == 1) std::swap(b.row_stride, b.column_stride);
  }

  Dims batch() const { return {batch_dims.data(), batch_rank}; }

  /// Where an operand's matrix for the `index`-th product starts.
  int64_t offset(const MatrixBatch& operand, int64_t index) const {
    return strided_offset(index, batch(), operand.batch_strides);
  }

  size_t batch_rank;
  PerAxis batch_dims{};
  int64_t m;
  int64_t k;
  int64_t n;
  MatrixBatch a;
  MatrixBatch b;

 private:
  MatrixBatch matrices(const Tensor& tensor) const {
    const PerAxis strides = tensor.strides();
    const size_t rank = tensor.rank();
    if (rank == 1) return {.column_stride = strides[0]};
    return {broadcast_strides(tensor.dims().first(rank - 2), strides, batch_rank),
            strides[rank - 2], strides[rank - 1]};
  }
};

}  // namespace tenon::sdk
