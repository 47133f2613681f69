// Recognises the Reduce that a global pool arrives as.
#pragma once

#include <tenon/sdk/node.hpp>

#include <algorithm>

namespace tenon::bolt {

/// Whether a node is a Reduce over all spatial axes and no other.
inline bool reduces_spatial_axes(const sdk::Node& node) {
  if (node.op() != "Reduce" || !node.has_input(1) || !node.input(1).is_constant()) return false;
  const int64_t rank = node.input(0).rank();
  if (rank < 3) return false;
  if (sdk::product(node.input(1).dims()) != rank - 2) return false;
  const std::span<const int64_t> axes = node.constant<int64_t>(1);
  for (int64_t axis = 2; axis < rank; ++axis) {
    const auto is_it = [&](int64_t given) { return given == axis || given == axis - rank; };
    if (std::none_of(axes.begin(), axes.end(), is_it)) return false;
  }
  return true;
}

inline bool is_global_pool(const sdk::Node& node) {
  return reduces_spatial_axes(node) && node.input(0).dtype() == TENON_FLOAT32;
}

}  // namespace tenon::bolt
