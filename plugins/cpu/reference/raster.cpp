// Raster: copies each region with nested loops.
#include <cstring>
#include <vector>

#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

using Axes = std::span<const tenon_region_axis>;

template <int64_t element_size>
void copy(Axes axes, const std::byte* source, std::byte* target) {
  if (axes.empty()) {
    std::memcpy(target, source, element_size);
    return;
  }
  const auto [size, source_stride, target_stride] = axes.front();
  if (axes.size() == 1 && source_stride == 1 && target_stride == 1) {
    std::memcpy(target, source, size * element_size);
    return;
  }
  for (int64_t i = 0; i < size; ++i) {
    copy<element_size>(axes.subspan(1), source + i * source_stride * element_size,
                       target + i * target_stride * element_size);
  }
}

struct Raster {
  struct Region {
    size_t input;
    int64_t source_offset;
    int64_t target_offset;
    std::vector<tenon_region_axis> axes;
  };

  struct State {
    bool fill;
    uint8_t fill_byte;
    std::vector<Region> regions;
  };

  static State resize(sdk::ResizeContext& context) {
    const tenon_raster& raster = context.raster();
    State state{raster.fill != 0, raster.fill_byte};
    for (const tenon_region& region : std::span(raster.regions, raster.region_count)) {
      state.regions.push_back({static_cast<size_t>(region.input),
                               region.source_offset,
                               region.target_offset,
                               {region.axes, region.axes + region.rank}});
    }
    return state;
  }

  static void run(sdk::RunContext& context, const State& state) {
    const sdk::Tensor output = context.output(0);
    const auto size = static_cast<int64_t>(sdk::byte_size(output.dtype()));
    if (state.fill) {
      std::memset(output.bytes(), state.fill_byte,
                  sdk::stored_count(output.dims(), output.format()) * size);
    }
    const auto copy_region = size == 1   ? copy<1>
                             : size == 2 ? copy<2>
                             : size == 4 ? copy<4>
                                         : copy<8>;
    for (const Region& region : state.regions) {
      copy_region(region.axes, context.input(region.input).bytes() + region.source_offset * size,
                  output.bytes() + region.target_offset * size);
    }
  }
};

}  // namespace

void add_raster(sdk::Backend& backend) {
  backend.add_kernel<Raster>("Raster", TENON_DTYPE_ANY, TENON_FORMAT_ANY);
}

}  // namespace tenon::reference
