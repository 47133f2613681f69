// The 3x3 weights of an integer convolution, as Winograd's F(4x4, 3x3) needs them.
#pragma once

#include <cstdint>

#include "common/integer/filter.hpp"

namespace tenon::bolt {

namespace integer = common::integer;

inline int64_t pair_count(const integer::Filter& filter) {
  return sdk::ceil_div(filter.channels, 2);
}

/// Whether the transformed weights fit int16, and no input can take a sum to 2^25 in size.
bool is_exact_in_winograd(const sdk::Node& node, const integer::Filter& filter);

/// Fills [panel][point][pair of channels][column][2], where a panel has whole vectors of columns.
void pack_winograd(const sdk::Node& node, const integer::Filter& filter, int16_t* target);

}  // namespace tenon::bolt
