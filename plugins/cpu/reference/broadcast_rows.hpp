// Walks a shape in row-major order beside a smaller one that broadcasts to it.
#pragma once

#include <tenon/sdk/broadcast.hpp>

#include <algorithm>

namespace tenon::reference {

class BroadcastRows {
 public:
  /// Merges neighbouring axes, so that rows are long.
  BroadcastRows(sdk::Dims small, sdk::Dims large) {
    const sdk::PerAxis strides =
        sdk::broadcast_strides(small, sdk::dense_strides(small), large.size());
    for (size_t axis = 0; axis < large.size(); ++axis) {
      if (large[axis] == 1) continue;
      const bool continues = dims_[last_] == 1 || strides_[last_] == strides[axis] * large[axis];
      if (!continues) dims_[++last_] = 1;
      dims_[last_] *= large[axis];
      strides_[last_] = strides[axis];
    }
  }

  /// The step in the small tensor along a row: 0 or 1.
  int64_t stride() const { return strides_[last_]; }

  /// Calls `visitor(large_offset, small_offset, length)` for rows that cover [begin, end) of the
  /// large tensor.
  template <class Visitor>
  void visit(int64_t begin, int64_t end, const Visitor& visitor) const {
    while (begin < end) {
      const int64_t length = std::min(end - begin, dims_[last_] - begin % dims_[last_]);
      visitor(begin, sdk::strided_offset(begin, {dims_.data(), last_ + 1}, strides_), length);
      begin += length;
    }
  }

 private:
  size_t last_ = 0;
  sdk::PerAxis dims_{1};
  sdk::PerAxis strides_{};
};

}  // namespace tenon::reference
