// The canonical form of regions, and the questions that one region answers.
#include "core/raster/algebra.hpp"

#include <algorithm>
#include <cstring>

#include "core/limits/limits.hpp"

namespace tenon::core {
namespace {

void canonicalise_axes(Region& region) {
  auto& axes = region.axes;
  size_t count = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    tenon_region_axis axis = axes[i];
    if (axis.size == 1) continue;
    if (axis.target_stride < 0) {
      region.source_offset += (axis.size - 1) * axis.source_stride;
      region.target_offset += (axis.size - 1) * axis.target_stride;
      axis = {axis.size, -axis.source_stride, -axis.target_stride};
    }
    size_t place = count++;
    for (; place > 0 && axes[place - 1].target_stride < axis.target_stride; --place) {
      axes[place] = axes[place - 1];
    }
    axes[place] = axis;
  }
  size_t merged = 0;
  for (size_t i = 0; i < count; ++i) {
    tenon_region_axis axis = axes[i];
    if (merged > 0 && axes[merged - 1].source_stride == axis.size * axis.source_stride &&
        axes[merged - 1].target_stride == axis.size * axis.target_stride) {
      axis.size *= axes[--merged].size;
    }
    axes[merged++] = axis;
  }
  axes.resize(merged);
}

/// Kernels hold a region's axes in arrays of TENON_MAX_RANK, so one with more becomes a region for
/// each step of its shortest axis.
void unroll_shortest_axis(Regions& regions, size_t index) {
  auto& axes = regions[index].axes;
  const auto is_shorter = [](const auto& a, const auto& b) { return a.size < b.size; };
  const auto shortest = std::min_element(axes.begin(), axes.end(), is_shorter);
  const tenon_region_axis axis = *shortest;
  axes.erase(shortest);
  check_regions(regions.size() + static_cast<size_t>(axis.size));
  for (int64_t i = 1; i < axis.size; ++i) {
    Region step = regions[index];
    step.source_offset += i * axis.source_stride;
    step.target_offset += i * axis.target_stride;
    regions.push_back(std::move(step));
  }
}

}  // namespace

Region contiguous_region(int32_t source, int64_t count, int64_t source_offset,
                         int64_t target_offset) {
  Region region{source, source_offset, target_offset};
  if (count != 1) region.axes.push_back({count, 1, 1});
  return region;
}

int64_t element_count(const Region& region) {
  int64_t count = 1;
  for (const tenon_region_axis& axis : region.axes) count *= axis.size;
  return count;
}

int64_t covered_count(const Regions& regions) {
  int64_t count = 0;
  for (const Region& region : regions) count += element_count(region);
  return count;
}

void canonicalise(Regions& regions) {
  std::erase_if(regions, [](const Region& region) { return element_count(region) == 0; });
  for (size_t i = 0; i < regions.size(); ++i) {
    canonicalise_axes(regions[i]);
    while (regions[i].axes.size() > TENON_MAX_RANK) unroll_shortest_axis(regions, i);
  }
}

bool is_contiguous(const Region& region) {
  const auto& axes = region.axes;
  return axes.empty() ||
         (axes.size() == 1 && axes[0].source_stride == 1 && axes[0].target_stride == 1);
}

std::optional<Dims> view_strides(const Region& region, std::span<const int64_t> dims) {
  if (region.target_offset != 0) return std::nullopt;
  Dims strides(dims.size());
  size_t next = region.axes.size();
  tenon_region_axis rest{1, 1, 1};  // the part of a region axis that no dimension has taken
  int64_t dense_stride = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (rest.size == 1 && dims[axis] != 1) {
      if (next == 0 || region.axes[next - 1].target_stride != dense_stride) return std::nullopt;
      rest = region.axes[--next];
    }
    if (dims[axis] == 0 || rest.size % dims[axis] != 0) return std::nullopt;
    strides[axis] = rest.source_stride;
    rest.size /= dims[axis];
    rest.source_stride *= dims[axis];
    dense_stride *= dims[axis];
  }
  if (next != 0 || rest.size != 1) return std::nullopt;
  return strides;
}

void copy_region(const Region& region, size_t element_size, const std::byte* source,
                 std::byte* target) {
  const auto size = static_cast<int64_t>(element_size);
  Region rows = region;
  size_t row_bytes = element_size;
  if (!rows.axes.empty() && rows.axes.back().source_stride == 1 &&
      rows.axes.back().target_stride == 1) {
    row_bytes *= static_cast<size_t>(rows.axes.back().size);
    rows.axes.pop_back();
  }
  for_each_element(rows, [&](int64_t from, int64_t to) {
    std::memcpy(target + to * size, source + from * size, row_bytes);
  });
}

}  // namespace tenon::core
