// Where the indices of a gather or a scatter point. Every index is checked.
#pragma once

#include <tenon/sdk/broadcast.hpp>

#include <utility>

#include "common/checked_index.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {

using common::checked_index;

/// GatherElements and ScatterElements: each index replaces one of its own coordinates.
class ElementIndices {
 public:
  ElementIndices(const sdk::Tensor& data, const sdk::Tensor& indices, int64_t axis)
      : indices_(indices),
        dims_(indices.dims()),
        strides_(data.strides()),
        axis_size_(data.dim(axis)) {
    axis_stride_ = std::exchange(strides_[axis < 0 ? axis + data.rank() : axis], 0);
  }

  int64_t count() const { return sdk::product(dims_); }
  /// The elements that each index stands for.
  static int64_t slice() { return 1; }

  /// In elements of the data.
  int64_t offset(int64_t i) const {
    return sdk::strided_offset(i, dims_, strides_) +
           checked_index(indices_[i], axis_size_) * axis_stride_;
  }

 private:
  Reader<int64_t> indices_;
  sdk::Dims dims_;
  sdk::PerAxis strides_;
  int64_t axis_size_;
  int64_t axis_stride_;
};

/// GatherND and ScatterND: each row of indices gives the leading coordinates of a slice.
class TupleIndices {
 public:
  TupleIndices(const sdk::Tensor& data, const sdk::Tensor& indices, size_t batch_rank)
      : indices_(indices),
        indexed_dims_(data.dims().subspan(batch_rank, indices.dim(-1))),
        count_(sdk::product(indices.dims().first(indices.rank() - 1))),
        count_per_batch_(
            sdk::product(indices.dims().first(indices.rank() - 1).subspan(batch_rank))),
        slice_(sdk::product(data.dims().subspan(batch_rank + indexed_dims_.size()))) {}

  int64_t count() const { return count_; }
  int64_t slice() const { return slice_; }

  int64_t offset(int64_t i) const {
    int64_t position = i / count_per_batch_;
    int64_t next = i * std::ssize(indexed_dims_);
    for (const int64_t dim : indexed_dims_) {
      position = position * dim + checked_index(indices_[next++], dim);
    }
    return position * slice_;
  }

 private:
  Reader<int64_t> indices_;
  sdk::Dims indexed_dims_;
  int64_t count_;
  int64_t count_per_batch_;
  int64_t slice_;
};

}  // namespace tenon::reference
