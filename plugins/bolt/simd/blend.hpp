// One output row of a Resize, as weighted sums of a channel block's pixels.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tenon::bolt {

struct BlendTap {
  /// In elements.
  int64_t offset;
  float weight;
};

using BlendTaps = std::span<const BlendTap>;

inline bool is_copy(BlendTaps taps) {
  return taps.size() == 1 && taps.front().weight == 1;
}

/// The taps of each output position along one axis. None has a weight of zero.
struct BlendAxis {
  int64_t size() const { return std::ssize(starts) - 1; }

  BlendTaps at(int64_t position) const {
    const size_t* start = starts.data() + position;
    return {taps.data() + start[0], taps.data() + start[1]};
  }

  std::vector<BlendTap> taps;
  /// Position o has taps[starts[o]] to taps[starts[o + 1] - 1].
  std::vector<size_t> starts = {0};
  /// Whether each position is a copy.
  bool copies = true;
};

/// `plane` is the block in the first image.
void blend_row(const float* plane, BlendTaps images, BlendTaps rows, const BlendAxis& columns,
               float* output);

}  // namespace tenon::bolt
