// Finds the steps that can update a state in place.
#pragma once

#include "core/runtime/prepare/program.hpp"

namespace tenon::core {

/// Makes the program's latest state a cache, if it can be. `present` is its next value, and
/// `is_given` tells whether that is another output as well.
bool make_cache(Program& program, Slot present, bool is_given);

}  // namespace tenon::core
