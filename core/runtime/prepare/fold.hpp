// Constant folding: a node is compiled and run like any other work, as a model of its own.
#pragma once

#include <optional>

#include "core/schedule/tiers.hpp"

namespace tenon::core {

/// The node's outputs as constants. Nothing if they are not known now, would be much larger than
/// its inputs, would take more work than the budget has left, or cannot be computed: such a node
/// fails only if a run reaches it.
std::optional<Values> fold_constants(const Node& node, const Tiers& tiers, Host& host);

}  // namespace tenon::core
