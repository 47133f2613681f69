// Memory for packed weights, and the layouts that several algorithms share.
#pragma once

#include <tenon/sdk/node.hpp>

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "bolt/blocks.hpp"

namespace tenon::bolt {

/// Floats that start as zero, aligned to a cache line.
class PackedFloats {
 public:
  PackedFloats() = default;
  explicit PackedFloats(int64_t count);

  float* data() { return data_.get(); }
  const float* data() const { return data_.get(); }

 private:
  struct Free {
    void operator()(float* data) const { std::free(data); }
  };

  std::unique_ptr<float, Free> data_;
};

/// A convolution's bias in whole blocks; zeros if it has none.
PackedFloats pack_bias(const sdk::Node& node, int64_t channels);

/// Matrices of `depth` steps by output channels, each as panels in the order of Product::weights.
class PanelWeights {
 public:
  /// One output channel's weights.
  struct Column {
    float& operator[](int64_t step) const { return first[step * stride]; }

    float* first;
    int64_t stride;
  };

  PanelWeights() = default;
  PanelWeights(int64_t matrices, Panels panels, int64_t depth)
      : panels_(panels),
        block_floats_(depth * lanes()),
        data_(matrices * panels.blocks * block_floats_) {}

  const float* panel(int64_t matrix, int64_t index) const {
    return data_.data() + offset(matrix, index);
  }

  Column column(int64_t matrix, int64_t channel) {
    const int64_t index = panels_.holding(channel / lanes());
    const Range blocks = panels_[index];
    float* first = data_.data() + offset(matrix, index) + channel - blocks.begin * lanes();
    return {first, blocks.size() * lanes()};
  }

 private:
  int64_t offset(int64_t matrix, int64_t index) const {
    return (matrix * panels_.blocks + panels_[index].begin) * block_floats_;
  }

  Panels panels_;
  int64_t block_floats_ = 0;
  PackedFloats data_;
};

}  // namespace tenon::bolt
