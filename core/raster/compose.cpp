// Composes regions, by reading each address in the tensor between them as indices of the region
// that wrote it.
#include "core/raster/algebra.hpp"
#include "core/raster/pieces.hpp"

namespace tenon::core {
namespace {

/// For following one region through one other.
constexpr size_t most_composing_cuts = 32;
/// A composition may have twice the regions that it reads through, and this many more.
constexpr size_t spare_regions = 12;

/// The lowest and the highest of some addresses.
struct Reach {
  int64_t lowest;
  int64_t highest;
};

Reach source_reach(const Region& region) {
  Reach reach{region.source_offset, region.source_offset};
  for (const tenon_region_axis& axis : region.axes) {
    (axis.source_stride < 0 ? reach.lowest : reach.highest) += (axis.size - 1) * axis.source_stride;
  }
  return reach;
}

Reach target_reach(const Region& region) {
  Reach reach{region.target_offset, region.target_offset};
  for (const tenon_region_axis& axis : region.axes) {
    reach.highest += (axis.size - 1) * axis.target_stride;
  }
  return reach;
}

/// Adds the regions for the elements that `outer` reads and `inner` wrote.
bool compose_pair(const Region& outer, const Region& inner, Regions& result) {
  constexpr Track address = Track::source_rest;
  constexpr Track index = Track::target_rest;
  Pieces pieces(outer, address, Track::target, most_composing_cuts);
  pieces.shift(Track::source, inner.source_offset);
  int64_t offset = inner.target_offset;
  int64_t extent = target_reach(inner).highest - offset;  // of the axes that are still to come
  for (const auto& [size, source_stride, target_stride] : inner.axes) {
    extent -= (size - 1) * target_stride;
    if (extent >= target_stride) return false;  // interleaved axes are not digits
    // Digits counted from the start of the tensor line up best with the axes of `outer`. They will
    // do unless the rows of `inner` straddle them.
    if (offset % target_stride + extent >= target_stride) {
      pieces.shift(address, -offset);
      offset = 0;
    }
    pieces.add_quotient(address, target_stride, index, 1);
    pieces.shift(index, -(offset / target_stride));
    pieces.keep_within(index, 0, size);
    pieces.drain(index, Track::source, source_stride);
    offset %= target_stride;
  }
  pieces.keep_within(address, offset, offset + 1);
  pieces.append_to(result, inner.source);
  return !pieces.gave_up();
}

}  // namespace

std::optional<Regions> compose(const Region& outer, const Regions& inner) {
  const Reach read = source_reach(outer);
  Regions result;
  for (const Region& region : inner) {
    const Reach written = target_reach(region);
    if (written.highest < read.lowest || written.lowest > read.highest) continue;
    if (is_contiguous(region) && written.lowest <= read.lowest && read.highest <= written.highest) {
      Region& moved = result.emplace_back(outer);
      moved.source = region.source;
      moved.source_offset += region.source_offset - region.target_offset;
      return result;
    }
    if (is_contiguous(outer) && read.lowest <= written.lowest && written.highest <= read.highest) {
      result.emplace_back(region).target_offset += outer.target_offset - outer.source_offset;
      continue;
    }
    if (!compose_pair(outer, region, result)) return std::nullopt;
    if (result.size() > 2 * inner.size() + spare_regions) return std::nullopt;
  }
  canonicalise(result);
  return result;
}

}  // namespace tenon::core
