// The host's side of teams.cl: how many work-items share each line.
#pragma once

#include <algorithm>
#include <bit>

#include "common/gpu/frame/launch.hpp"
#include "common/gpu/kernels/arithmetic.hpp"

namespace tenon::gpu {

inline constexpr int64_t largest_team = 256;

/// What arithmetic_source has, and teams.cl.
inline Source team_source(tenon_dtype dtype) {
  Source source = arithmetic_source(dtype);
  source.define("LARGEST_GROUP", largest_team).file("kernels/teams.cl");
  return source;
}

/// Sets the grid, and passes TEAM_PARAMETERS.
inline void form_teams(Launch& launch, int64_t lines, int64_t size, int64_t inner) {
  const auto power_of_two = [](int64_t most) {
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
  };
  const int64_t group = power_of_two(std::min(launch.group_limit(), largest_team));
  // Strided lines are read well only if a group has enough of them side by side.
  const int64_t side_by_side = std::min<int64_t>(inner, 16);
  const int64_t lanes = power_of_two(std::min(size / 2, group / side_by_side));
  launch.indices({lines, size, inner}).integer(lanes);
  launch.in_groups({sdk::ceil_div(lines, group / lanes)}, {group});
}

inline void form_teams(Launch& launch, const sdk::AroundAxis& shape) {
  form_teams(launch, shape.outer * shape.inner, shape.size, shape.inner);
}

}  // namespace tenon::gpu
