// Turns the copies of a constant border, such as a Pad's zero point, into one filling.
#pragma once

#include "core/runtime/plan/stage_builder.hpp"

namespace tenon::core {

/// Drops the logical regions that spread one constant whose bytes are all alike, and returns that
/// byte, with which the target must then be filled. Returns 0 if it drops none.
uint8_t take_border(StageBuilder& builder, Regions& regions, const Item& target);

}  // namespace tenon::core
