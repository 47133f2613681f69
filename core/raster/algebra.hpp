// Arithmetic on regions that needs no knowledge of formats.
#pragma once

#include <optional>
#include <span>

#include "core/graph/dim.hpp"
#include "core/raster/region.hpp"

namespace tenon::core {

/// `count` neighbouring elements, in canonical form.
Region contiguous_region(int32_t source, int64_t count, int64_t source_offset = 0,
                         int64_t target_offset = 0);

int64_t element_count(const Region& region);
int64_t covered_count(const Regions& regions);

/// Brings regions to the form that tenon_region promises, which the functions below expect and
/// keep: none empty, no axis of size 1, target strides positive and falling, and axes merged where
/// both sides allow it.
void canonicalise(Regions& regions);

/// Neighbouring elements on both sides.
bool is_contiguous(const Region& region);

/// `outer` reads a tensor that `inner` makes. Gives regions that make the same elements straight
/// from the sources of `inner`; nothing if that cannot be said in few regions.
std::optional<Regions> compose(const Region& outer, const Regions& inner);

/// If the region makes all of a tensor of shape `dims`, and each axis of that tensor steps evenly
/// through the source: those steps.
std::optional<Dims> view_strides(const Region& region, std::span<const int64_t> dims);

/// Calls `visit(source_index, target_index)` for each element of any region, canonical or not.
template <class Visitor>
void for_each_element(const Region& region, const Visitor& visit) {
  const auto walk = [&](const auto& self, size_t axis, int64_t source, int64_t target) -> void {
    if (axis == region.axes.size()) return visit(source, target);
    const auto [size, source_stride, target_stride] = region.axes[axis];
    for (int64_t i = 0; i < size; ++i) {
      self(self, axis + 1, source + i * source_stride, target + i * target_stride);
    }
  };
  walk(walk, 0, region.source_offset, region.target_offset);
}

/// Copies one region in host memory. Plain code, for the core's own rare needs.
void copy_region(const Region& region, size_t element_size, const std::byte* source,
                 std::byte* target);

}  // namespace tenon::core
