// Rescales regions, frames them, and sorts them by their axes.
#include "cuda/kernels/regions.hpp"

#include <map>

namespace tenon::cuda {

std::vector<tenon_region_axis> axes_in_words(const tenon_region& region, int64_t width) {
  if (region.rank == 0) return {{1, 1, 1}};
  std::vector<tenon_region_axis> axes(region.axes, region.axes + region.rank);
  for (tenon_region_axis& axis : std::span(axes).first(axes.size() - 1)) {
    axis.source_stride /= width;
    axis.target_stride /= width;
  }
  axes.back().size /= width;
  return axes;
}

std::optional<std::vector<FrameAxis>> frame_of(std::vector<tenon_region_axis> axes,
                                               int64_t target_offset, int64_t count) {
  if (axes.back().target_stride != 1) axes.push_back({1, 0, 1});
  if (axes.size() == 1) axes.insert(axes.begin(), {1, 0, count});
  std::vector<FrameAxis> frame;
  // The outermost axis may end in the middle of a step.
  int64_t span =
      (count + axes[0].target_stride - 1) / axes[0].target_stride * axes[0].target_stride;
  for (const auto& [size, source_stride, target_stride] : axes) {
    const int64_t begin = target_offset % span / target_stride;
    if (span % target_stride != 0 || begin + size > span / target_stride) return std::nullopt;
    frame.push_back({Divisor(span / target_stride), begin, size, source_stride});
    span = target_stride;
  }
  return frame;
}

std::vector<std::vector<tenon_region>> families_of(std::span<const tenon_region> regions) {
  std::vector<std::vector<tenon_region>> families;
  std::map<std::vector<int64_t>, size_t> numbers;
  for (const tenon_region& region : regions) {
    std::vector<int64_t> key;
    for (const tenon_region_axis& axis : std::span(region.axes, region.axes + region.rank)) {
      key.insert(key.end(), {axis.size, axis.source_stride, axis.target_stride});
    }
    const auto [entry, is_new] = numbers.try_emplace(std::move(key), families.size());
    if (is_new) families.emplace_back();
    families[entry->second].push_back(region);
  }
  return families;
}

}  // namespace tenon::cuda
