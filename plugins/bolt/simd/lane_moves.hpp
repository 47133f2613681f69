// Assembles a channel block from the lanes of other blocks.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace tenon::bolt {

/// For each lane of the output, the lane of one source block that it takes, or -1.
using LaneMap = std::array<int32_t, 16>;

struct LaneSource {
  const float* pixels;
  const LaneMap* lanes;
};

/// The most sources that one pass reads.
inline constexpr size_t most_lane_sources = 4;

/// Lanes that no source fills become zero, or stay as they are if `merges`.
void move_lanes(std::span<const LaneSource> sources, int64_t pixels, bool merges, float* output);

}  // namespace tenon::bolt
