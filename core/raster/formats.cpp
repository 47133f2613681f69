// Takes logical addresses apart into batch, channel and position, and puts them together as each
// format does.
#include "core/raster/formats.hpp"

#include <tenon/sdk/tensor.hpp>

#include <algorithm>

#include "core/raster/algebra.hpp"
#include "core/raster/pieces.hpp"

namespace tenon::core {
namespace {

constexpr size_t most_mapping_cuts = 48;
/// More than this many regions are worth it only if they have `least_mean_count` elements each.
constexpr size_t few_regions = 8;
constexpr int64_t least_mean_count = 32;

/// One of a region's two tensors, and the tracks on which its addresses are worked out.
class Side {
 public:
  Side(const Layout& layout, Track stored, Track rest)
      : layout_(layout), lanes_(TENON_FORMAT_LANES(layout.format)), stored_(stored), rest_(rest) {}

  Track logical_track() const { return is_plain() ? stored_ : rest_; }

  /// Accounts for batch and position, and leaves the channel on the other track.
  void place_all_but_channel(Pieces& pieces) const {
    if (is_plain()) return;
    const int64_t stored_channels = lanes_ > 0 ? sdk::round_up(channels(), lanes_) : channels();
    pieces.add_quotient(rest_, channels() * positions(), stored_, stored_channels * positions());
    pieces.add_remainder(rest_, positions(), stored_, lanes_ > 0 ? lanes_ : channels());
  }

  void place_channel(Pieces& pieces) const {
    if (is_plain()) return;
    // With one position, blocks follow each other like the channels in them.
    if (lanes_ > 0 && positions() > 1) {
      pieces.add_quotient(rest_, lanes_, stored_, lanes_ * positions());
    }
    pieces.drain(rest_, stored_, 1);
  }

 private:
  bool is_plain() const { return layout_.format == TENON_FORMAT_PLAIN; }
  int64_t channels() const { return layout_.dims[1]; }
  int64_t positions() const { return sdk::product(layout_.dims.subspan(2)); }

  Layout layout_;
  int64_t lanes_;
  Track stored_;
  Track rest_;
};

/// The lanes past the last channel, if the two tensors have the same; else 0.
int64_t shared_padding(const Layout& source, const Layout& target) {
  const int64_t lanes = TENON_FORMAT_LANES(target.format);
  if (lanes == 0 || source.format != target.format) return 0;
  if (source.dims[1] % lanes != target.dims[1] % lanes) return 0;
  return sdk::round_up(target.dims[1], lanes) - target.dims[1];
}

/// Lengthens a piece that runs along the channels of both tensors to their ends. Its two other
/// tracks hold the channels.
void include_padding(Piece& piece, const Layout& source, const Layout& target, int64_t padding) {
  PerTrack next_channel;
  next_channel[Track::source_rest] = 1;
  next_channel[Track::target_rest] = 1;
  Piece::Axis* run = nullptr;
  for (Piece::Axis& axis : piece.axes) {
    const bool in_one_channel =
        axis.strides[Track::source_rest] == 0 && axis.strides[Track::target_rest] == 0;
    if (in_one_channel || axis.size == 1) continue;
    if (run != nullptr || axis.strides != next_channel) return;
    run = &axis;
  }
  if (run == nullptr) run = &piece.axes.emplace_back(Piece::Axis{1, next_channel});
  if (piece.origin[Track::source_rest] + run->size == source.dims[1] &&
      piece.origin[Track::target_rest] + run->size == target.dims[1]) {
    run->size += padding;
  }
}

bool copies_everything(const Region& region, const Layout& source, const Layout& target) {
  return is_contiguous(region) && element_count(region) == sdk::product(target.dims) &&
         std::equal(source.dims.begin(), source.dims.end(), target.dims.begin(), target.dims.end());
}

bool moves_whole_blocks(const Region& region, int64_t lanes) {
  if (region.axes.empty()) return false;
  const tenon_region_axis& run = region.axes.back();
  const auto keeps_lane = [&](const tenon_region_axis& axis) {
    return axis.source_stride % lanes == 0 && axis.target_stride % lanes == 0;
  };
  return run.source_stride == 1 && run.target_stride == 1 && run.size % lanes == 0 &&
         region.source_offset % lanes == 0 && region.target_offset % lanes == 0 &&
         std::all_of(region.axes.begin(), region.axes.end() - 1, keeps_lane);
}

bool have_same_axes(const Region& a, const Region& b) {
  const auto same = [](const tenon_region_axis& x, const tenon_region_axis& y) {
    return x.size == y.size && x.source_stride == y.source_stride &&
           x.target_stride == y.target_stride;
  };
  return std::equal(a.axes.begin(), a.axes.end(), b.axes.begin(), b.axes.end(), same);
}

}  // namespace

std::optional<Regions> to_stored(const Region& region, const Layout& source, const Layout& target) {
  if (source.format == TENON_FORMAT_PLAIN && target.format == TENON_FORMAT_PLAIN) {
    return Regions{region};
  }
  const bool must_succeed = copies_everything(region, source, target);
  const Side from(source, Track::source, Track::source_rest);
  const Side to(target, Track::target, Track::target_rest);
  Pieces pieces(region, from.logical_track(), to.logical_track(),
                must_succeed ? SIZE_MAX : most_mapping_cuts);
  from.place_all_but_channel(pieces);
  to.place_all_but_channel(pieces);
  if (const int64_t padding = shared_padding(source, target); padding > 0) {
    for (Piece& piece : pieces.all()) include_padding(piece, source, target, padding);
  }
  to.place_channel(pieces);
  from.place_channel(pieces);
  if (pieces.gave_up()) return std::nullopt;

  Regions stored;
  pieces.append_to(stored, region.source);
  const bool too_small = element_count(region) < std::ssize(stored) * least_mean_count;
  if (!must_succeed && stored.size() > few_regions && too_small) return std::nullopt;
  canonicalise(stored);
  return stored;
}

tenon_raster_way classify(const Regions& logical, const Regions& stored,
                          std::span<const Layout> sources, const Layout& target) {
  if (stored.empty()) return TENON_RASTER_GENERAL;
  const auto source_of = [&](const Region& region) -> const Layout& {
    return sources[static_cast<size_t>(region.source)];
  };
  if (logical.size() == 1 && source_of(logical[0]).format != target.format &&
      copies_everything(logical[0], source_of(logical[0]), target)) {
    return TENON_RASTER_CONVERT;
  }
  const int64_t lanes = TENON_FORMAT_LANES(target.format);
  const auto is_blit = [&](const Region& region) {
    return source_of(region).format == target.format && moves_whole_blocks(region, lanes);
  };
  if (lanes > 0 && std::all_of(stored.begin(), stored.end(), is_blit)) return TENON_RASTER_BLIT;
  const auto is_like_first = [&](const Region& region) {
    return have_same_axes(region, stored[0]);
  };
  const bool fused = stored.size() > 1 && std::all_of(stored.begin(), stored.end(), is_like_first);
  return fused ? TENON_RASTER_FUSED : TENON_RASTER_GENERAL;
}

}  // namespace tenon::core
