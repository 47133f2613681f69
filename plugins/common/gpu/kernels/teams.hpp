// The host's side of teams.cl: how many work-items share each line.
#pragma once

#include <algorithm>
#include <bit>

#include "common/gpu/frame/variants.hpp"
#include "common/gpu/kernels/arithmetic.hpp"

namespace tenon::gpu {

/// The teams of one launch. A lane takes at least the share's run of a line.
class Teams {
 public:
  explicit Teams(Share share) : share_(share) {}

  /// What arithmetic_source has, and teams.cl.
  Source source(tenon_dtype dtype) const {
    return arithmetic_source(dtype).define("LARGEST_GROUP", share_.items).file("kernels/teams.cl");
  }

  /// Sets the grid, and passes TEAM_PARAMETERS.
  void form(Launch& launch, int64_t lines, int64_t size, int64_t inner) const {
    const auto power_of_two = [](int64_t most) {
      return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
    };
    const int64_t group = power_of_two(std::min(launch.group_limit(), share_.items));
    // Strided lines are read well only if a group has enough of them side by side.
    const int64_t side_by_side = std::min<int64_t>(inner, 16);
    const int64_t lanes = power_of_two(std::min(size / share_.run, group / side_by_side));
    launch.indices({lines, size, inner}).integer(lanes);
    launch.in_groups({sdk::ceil_div(lines, group / lanes)}, {group});
  }

  void form(Launch& launch, const sdk::AroundAxis& shape) const {
    form(launch, shape.outer * shape.inner, shape.size, shape.inner);
  }

 private:
  Share share_;
};

/// The base of a kernel class that works in teams.
class TeamWork : public Tunable<2, 8, 32> {
 public:
  using Tunable::Tunable;

 protected:
  Teams teams_for(sdk::ResizeContext& context) const { return Teams(share(context, {2, 256})); }
};

}  // namespace tenon::gpu
