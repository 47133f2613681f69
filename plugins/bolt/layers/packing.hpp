// The layouts of packed weights that several algorithms share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "bolt/blocks.hpp"
#include "common/weight_buffer.hpp"

namespace tenon::bolt {

using PackedFloats = common::WeightBuffer<float>;

/// A convolution's bias in whole blocks; zeros if it has none.
PackedFloats pack_bias(const sdk::NodeStore& store, int64_t channels);

/// Matrices of `depth` steps by output channels, each as panels in the order of Product::weights.
class PanelWeights {
 public:
  /// One output channel's weights.
  struct Column {
    float& operator[](int64_t step) const { return first[step * stride]; }

    float* first;
    int64_t stride;
  };

  using Columns = std::function<Column(int64_t matrix, int64_t channel)>;

  PanelWeights() = default;
  /// `pack` fills the columns, unless the store has them.
  PanelWeights(const sdk::NodeStore& store, const std::string& layout, int64_t matrices,
               Panels panels, int64_t depth, const std::function<void(const Columns&)>& pack)
      : panels_(panels),
        block_floats_(depth * lanes()),
        data_(store, layout, matrices * panels.blocks * block_floats_, [&](float* floats) {
          pack([&](int64_t matrix, int64_t channel) { return column(floats, matrix, channel); });
        }) {}

  const float* panel(int64_t matrix, int64_t index) const {
    return data_.data() + offset(matrix, index);
  }

 private:
  Column column(float* floats, int64_t matrix, int64_t channel) const {
    const int64_t index = panels_.holding(channel / lanes());
    const Range blocks = panels_[index];
    float* first = floats + offset(matrix, index) + channel - blocks.begin * lanes();
    return {first, blocks.size() * lanes()};
  }

  int64_t offset(int64_t matrix, int64_t index) const {
    return (matrix * panels_.blocks + panels_[index].begin) * block_floats_;
  }

  Panels panels_;
  int64_t block_floats_ = 0;
  PackedFloats data_;
};

}  // namespace tenon::bolt
