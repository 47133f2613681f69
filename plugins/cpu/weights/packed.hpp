// A matrix of quantised weights, laid out with its columns across the lanes.
#pragma once

#include <tenon/sdk/store.hpp>

#include <cstdint>
#include <string>

#include "common/weight_buffer.hpp"

namespace tenon::cpu::weights {

/// The strips that a register tile reads side by side.
constexpr int64_t tile_strips = 2;
/// The steps along k in one turn of a tile's loop.
constexpr int64_t turn_depth = 16;

/// A *strip* is the columns of one vector. Each lane of its *words* holds the next 8 or 4 codes of
/// a column, the first in the lowest bits. A code is its integer, shifted so that the *middle* of
/// its range is 2^(bits - 1). Along k, a *group* shares a scale and is made of whole *chunks*,
/// which are what the tiles sum before they scale.
struct Layout {
  /// Why Linear's weight cannot be laid out so; empty if it can.
  static std::string refusal(const sdk::Node& linear);
  explicit Layout(const sdk::Node& linear);

  int64_t codes_in_word() const { return 32 / bits; }
  int64_t words_in_chunk() const { return chunk / codes_in_word(); }

  int64_t k;
  int64_t n;
  int64_t bits;    ///< 4 or 8
  int64_t chunk;   ///< 16 or 32 steps
  int64_t chunks;  ///< which may reach past k
  int64_t chunks_in_group;
  int64_t strips;        ///< a whole number of tiles, which may reach past n
  int64_t strip_codes;   ///< the uint32 that a strip has
  int64_t strip_scales;  ///< and its scales, and its zero points
};

class PackedMatrix {
 public:
  PackedMatrix(const sdk::Node& linear, const sdk::Environment& environment);

  const Layout& layout() const { return layout_; }
  /// [strip, word, lane]
  const uint32_t* codes() const { return codes_.data(); }
  /// [strip, group, lane]
  const float* scales() const { return scales_.data(); }
  /// As the scales, and counted from the middle. Null if all are there.
  const int8_t* zero_points() const { return zero_points_.data(); }

 private:
  Layout layout_;
  common::WeightBuffer<uint32_t> codes_;
  common::WeightBuffer<float> scales_;
  common::WeightBuffer<int8_t> zero_points_;
};

}  // namespace tenon::cpu::weights
