// A product's weights, packed for the tiles.
//
// Their zero points are subtracted first, so that no tile needs sums over its input. That can leave
// a weight outside int8, and Dot::bytes also needs neighbours of one sign to add up to no more than
// 128 in size, since 255 * 129 is past int16. A step of a vector of columns keeps as much as it
// can, and the rest *spills* into further steps that read the same input. Trained weights gather
// round zero, so few steps spill; where many would, Dot::words is faster, and holds any weight.
#pragma once

#include <span>

#include "common/integer/dot.hpp"
#include "common/integer/filter.hpp"
#include "common/weight_buffer.hpp"

namespace tenon::common::integer {

/// The order of a column's weights: by tap, then by channel. Taps that lie side by side in the
/// input form a *run*, which is padded to whole steps.
struct Runs {
  int64_t steps_each(Dot dot) const { return sdk::ceil_div(length * element_size(dot), step_size); }

  int64_t count;
  int64_t length;  ///< in elements
};

/// Vectors of columns are numbered through all groups. A *panel* is as many as a tile takes, or the
/// rest of its group.
class Panels {
 public:
  Panels(const Filter& filter, const Runs& runs, const sdk::NodeStore& store);

  Dot dot() const { return dot_; }
  int64_t steps() const { return steps_; }
  int64_t group_vectors() const { return group_vectors_; }

  /// [step][vector][lane], of the panel that starts at a vector.
  const int32_t* weights(int64_t vector) const { return words_.data() + vector * steps_ * lanes_; }
  /// Of each column's weights, from a vector on.
  const int32_t* sums(int64_t vector) const {
    return index_.data() + vectors_ + 2 + vector * lanes_;
  }

  /// Spills are numbered through all vectors; `vector` may be one past the last.
  int64_t first_spill(int64_t vector) const { return index_.data()[1 + vector]; }
  const int32_t* spilt_weights(int64_t spill) const { return weights(vectors_) + spill * lanes_; }
  /// The step from which each came.
  std::span<const int32_t> spilt_steps() const {
    const int64_t count = first_spill(vectors_);
    return {spilt_weights(count), static_cast<size_t>(count)};
  }

  /// The lengths of the bursts of the panel that starts at a vector; null if it has none.
  const uint8_t* bursts(int64_t vector) const;

 private:
  bool starts_whole_panel(int64_t vector) const;
  void list_bursts(uint8_t* lengths) const;

  int64_t lanes_;
  int64_t panel_vectors_;
  int64_t group_vectors_;
  int64_t vectors_;
  Dot dot_;
  int64_t steps_ = 0;
  /// Whether Dot::words was chosen, each first spill, and the sums.
  WeightBuffer<int32_t> index_;
  /// The panels, the spilt weights, and their steps.
  WeightBuffer<int32_t> words_;
  /// For Dot::bytes: room for as many as there are steps, for each whole panel.
  WeightBuffer<uint8_t> bursts_;
};

}  // namespace tenon::common::integer
