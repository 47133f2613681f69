// Finds the steps that Dot::bytes can add up in 16 bits before it widens their sum.
//
// Such steps form a *burst*, and n of them take 2n + 1 instructions in place of 3n. No input is
// over 255, so a 16-bit lane is safe while the weights of each sign that reach it add up to no more
// than `most_lane_weight` in size. Weights with one scale for the tensor are mostly small.
#pragma once

#include <cstdint>

namespace tenon::common::integer {

inline constexpr int16_t most_lane_weight = INT16_MAX / UINT8_MAX;

/// Lists the lengths of the bursts of a whole panel, in `lengths`, which has room for `steps`. The
/// first is 0 if they are too short to pay. For AVX2 and wider.
void find_bursts(const int32_t* panel, int64_t steps, uint8_t* lengths);

}  // namespace tenon::common::integer
