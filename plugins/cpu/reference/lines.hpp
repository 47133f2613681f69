// The one-dimensional lines of a tensor along an axis.
#pragma once

#include <tenon/sdk/tensor.hpp>

namespace tenon::reference {

struct Line {
  /// The offset of element `i`.
  int64_t operator[](int64_t i) const { return start + i * stride; }

  int64_t start;
  int64_t stride;
  int64_t size;
};

/// Tensors that differ only along the axis number their lines alike.
class Lines {
 public:
  Lines(sdk::Dims dims, int64_t axis) : shape_(dims, axis) {}

  int64_t count() const { return shape_.outer * shape_.inner; }

  Line operator[](int64_t i) const {
    return {i / shape_.inner * shape_.size * shape_.inner + i % shape_.inner, shape_.inner,
            shape_.size};
  }

 private:
  sdk::AroundAxis shape_;
};

}  // namespace tenon::reference
