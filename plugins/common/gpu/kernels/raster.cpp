// Raster: large transpositions go through tiles, and all other regions share a launch or two.
#include <algorithm>

#include "common/gpu/frame/variants.hpp"
#include "common/gpu/kernels/copy.hpp"
#include "common/gpu/kernels/kernels.hpp"

namespace tenon::gpu {
namespace {

constexpr int64_t tile = 32;

Launch make_transposition(const sdk::ResizeContext& context, const tenon_region& region,
                          const tenon_region_axis& across, int64_t group_size) {
  const tenon_region_axis& down = region.axes[region.rank - 1];
  std::vector<WalkAxis> sources;
  std::vector<WalkAxis> targets;
  int64_t tiles = sdk::ceil_div(down.size, tile) * sdk::ceil_div(across.size, tile);
  for (const tenon_region_axis* axis = region.axes; axis != &down; ++axis) {
    if (axis == &across) continue;
    sources.push_back({axis->size, axis->source_stride});
    targets.push_back({axis->size, axis->target_stride});
    tiles *= axis->size;
  }
  Source source = word_source(context.output(0).dtype(), 1);
  Launch launch(context, source.define("TILE", tile).file("kernels/transpose.cl"),
                "transpose_tiles");
  launch.input(static_cast<size_t>(region.input)).output(0);
  launch.walk(moving_axes(sources)).walk(moving_axes(targets));
  launch.indices({region.source_offset, region.target_offset, down.size, across.size,
                  down.source_stride, across.target_stride});
  launch.in_groups({tiles}, {std::min(launch.group_limit(), group_size)});
  return launch;
}

struct Raster : Tunable<1> {
  using Tunable::Tunable;

  static constexpr bool only_moves_bytes = true;

  Launches resize(sdk::ResizeContext& context) const {
    const tenon_raster& raster = context.raster();
    const int64_t group_size = share(context, {1, 256}).items;
    Launches launches;
    if (raster.fill != 0) add_whole_copy(launches, context, filling, group_size);
    std::vector<tenon_region> copies;
    for (const tenon_region& region : std::span(raster.regions, raster.region_count)) {
      if (const tenon_region_axis* across = transposed_axis(region)) {
        launches.add(make_transposition(context, region, *across, group_size));
      } else {
        copies.push_back(region);
      }
    }
    add_copies(launches, context, copies, group_size);
    return launches;
  }
};

}  // namespace

void add_raster(const Registry& registry) {
  registry.add<Raster>("Raster", TENON_DTYPE_ANY, TENON_FORMAT_ANY);
}

}  // namespace tenon::gpu
