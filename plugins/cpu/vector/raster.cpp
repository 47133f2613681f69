// Raster, for any dtype and format: cuts regions into tiles and shares those among threads.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "common/cost.hpp"
#include "common/words.hpp"
#include "cpu/vector/kernels.hpp"
#include "cpu/vector/tile_copy.hpp"

namespace tenon::cpu {
namespace {

using Axis = tenon_region_axis;

/// A tile's source and target fit the first-level cache together.
constexpr int64_t tile_elements = 4096;
/// The side of the largest square that is transposed in registers.
constexpr int64_t square_side = 16;

bool same_axes(const tenon_region& a, const tenon_region& b) {
  const auto same = [](const Axis& x, const Axis& y) { return std::memcmp(&x, &y, sizeof x) == 0; };
  return std::equal(a.axes, a.axes + a.rank, b.axes, b.axes + b.rank, same);
}

/// Regions that differ only in their origins and offsets. They are copied tile by tile in turn, so
/// that those which share cache lines fill them together.
class RegionGroup {
 public:
  RegionGroup(std::span<const tenon_region> regions, int64_t element_size, int64_t start)
      : element_size_(element_size), start_(start) {
    for (const tenon_region& region : regions) {
      places_.push_back(
          {static_cast<size_t>(region.input), region.source_offset, region.target_offset});
    }
    std::vector<Axis> outer(regions[0].axes, regions[0].axes + regions[0].rank);
    const Axis columns = take_columns(outer);
    const Axis rows = take_rows(outer, columns);
    tile_ = {rows.size,          columns.size,         rows.source_stride, columns.source_stride,
             rows.target_stride, columns.target_stride};
    copy_ = find_tile_copy(tile_, element_size);
    limit_tile();
    add_tiled_axis(columns, tile_.columns);
    add_tiled_axis(rows, tile_.rows);
    axes_.insert(axes_.end(), outer.rbegin(), outer.rend());
    last_columns_ = columns.size - (axes_[0].size - 1) * tile_.columns;
    last_rows_ = rows.size - (axes_[1].size - 1) * tile_.rows;
    for (const Axis& axis : axes_) tile_count_ *= axis.size;
    tile_weight_ = tile_.rows * tile_.columns * std::ssize(places_);
  }

  /// Groups lie end to end on a scale of elements, which threads divide.
  int64_t end() const { return start_ + tile_count_ * tile_weight_; }

  /// Copies the tiles that start within [from, to) on that scale.
  void copy(const sdk::RunContext& context, int64_t from, int64_t to) const {
    const int64_t first = from <= start_ ? 0 : sdk::ceil_div(from - start_, tile_weight_);
    const int64_t last = to >= end() ? tile_count_ : sdk::ceil_div(to - start_, tile_weight_);
    if (first >= last) return;
    Cursor cursor = locate(first);
    std::byte* output = context.output(0).bytes();
    Tile tile = tile_;
    for (int64_t i = first; i < last; ++i, advance(cursor)) {
      tile.columns = cursor.index[0] + 1 == axes_[0].size ? last_columns_ : tile_.columns;
      tile.rows = cursor.index[1] + 1 == axes_[1].size ? last_rows_ : tile_.rows;
      for (const Place& place : places_) {
        copy_(context.input(place.input).bytes() + (place.source + cursor.source) * element_size_,
              output + (place.target + cursor.target) * element_size_, tile);
      }
    }
  }

 private:
  struct Place {
    size_t input;
    int64_t source;
    int64_t target;
  };

  struct Cursor {
    /// An axis has two elements or more, so no tensor has this many.
    int64_t index[66];
    int64_t source;
    int64_t target;
  };

  static Axis take_columns(std::vector<Axis>& axes) {
    if (axes.empty()) return {1, 1, 1};
    const Axis columns = axes.back();
    axes.pop_back();
    return columns;
  }

  /// Where the columns skip through the source, the rows should be what lies between them. Any
  /// other tile takes the next axis, or a longer one if it would be tiny.
  static Axis take_rows(std::vector<Axis>& axes, const Axis& columns) {
    if (axes.empty()) return {1, 0, 0};
    auto rows = axes.end() - 1;
    const auto contiguous = std::find_if(axes.begin(), axes.end(),
                                         [](const Axis& axis) { return axis.source_stride == 1; });
    if (std::abs(columns.source_stride) > 1 && contiguous != axes.end()) rows = contiguous;
    if (rows->size * columns.size < 2 * square_side) {
      rows = std::max_element(axes.begin(), axes.end(),
                              [](const Axis& a, const Axis& b) { return a.size < b.size; });
    }
    const Axis taken = *rows;
    axes.erase(rows);
    return taken;
  }

  void limit_tile() {
    const auto across = [](int64_t side) {
      return sdk::round_up(sdk::ceil_div(tile_elements, side), square_side);
    };
    if (tile_.transposes()) {
      tile_.columns = std::min(tile_.columns, across(std::min(tile_.rows, 4 * square_side)));
      tile_.rows = std::min(tile_.rows, across(tile_.columns));
    } else {
      tile_.columns = std::min(tile_.columns, 4 * tile_elements);
      tile_.rows = std::min(tile_.rows, sdk::ceil_div(tile_elements, tile_.columns));
    }
  }

  void add_tiled_axis(const Axis& axis, int64_t side) {
    axes_.push_back(
        {sdk::ceil_div(axis.size, side), axis.source_stride * side, axis.target_stride * side});
  }

  Cursor locate(int64_t tile) const {
    Cursor cursor;
    cursor.source = 0;
    cursor.target = 0;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const int64_t outer = tile == 0 ? 0 : common::quotient(tile, axes_[i].size);
      cursor.index[i] = tile - outer * axes_[i].size;
      cursor.source += cursor.index[i] * axes_[i].source_stride;
      cursor.target += cursor.index[i] * axes_[i].target_stride;
      tile = outer;
    }
    return cursor;
  }

  void advance(Cursor& cursor) const {
    for (size_t i = 0; i < axes_.size(); ++i) {
      const int64_t step = cursor.index[i] + 1 < axes_[i].size ? 1 : -cursor.index[i];
      cursor.index[i] += step;
      cursor.source += step * axes_[i].source_stride;
      cursor.target += step * axes_[i].target_stride;
      if (step == 1) return;
    }
  }

  std::vector<Place> places_;
  /// From tile to tile, innermost first: along the columns, down the rows, then the other axes.
  std::vector<Axis> axes_;
  Tile tile_;
  TileCopy copy_;
  int64_t last_rows_;
  int64_t last_columns_;
  int64_t element_size_;
  int64_t start_;
  int64_t tile_count_ = 1;
  int64_t tile_weight_;
};

struct Raster {
  struct State {
    std::vector<RegionGroup> groups;
    size_t bytes_to_fill = 0;
    uint8_t fill_byte = 0;
    size_t grain = 0;
  };

  static constexpr const char* name = "raster";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const double bytes = 2 * common::hint_bytes(node.output(0), offer.format());
    offer.set_cost(common::estimate_cost(0, bytes, offer.thread_count()));
  }

  static State resize(sdk::ResizeContext& context) {
    const tenon_raster& raster = context.raster();
    const sdk::Tensor output = context.output(0);
    const size_t element_size = sdk::byte_size(output.dtype());
    State state;
    if (raster.fill != 0) {
      const int64_t count = sdk::stored_count(output.dims(), output.format());
      state.bytes_to_fill = static_cast<size_t>(count) * element_size;
      state.fill_byte = raster.fill_byte;
    }
    state.grain = common::grain_for(common::traffic_nanoseconds(static_cast<double>(element_size)));
    const tenon_region* end = raster.regions + raster.region_count;
    for (const tenon_region* first = raster.regions; first != end;) {
      const tenon_region* last =
          std::find_if(first, end, [&](const auto& other) { return !same_axes(*first, other); });
      const int64_t start = state.groups.empty() ? 0 : state.groups.back().end();
      state.groups.emplace_back(std::span(first, last), static_cast<int64_t>(element_size), start);
      first = last;
    }
    return state;
  }

  static void run(sdk::RunContext& context, const State& state) {
    std::byte* output = context.output(0).bytes();
    constexpr size_t filling_grain = common::grain_for(common::traffic_nanoseconds(0.5));
    context.parallel_for(state.bytes_to_fill, filling_grain, [&](size_t begin, size_t end) {
      std::memset(output + begin, state.fill_byte, end - begin);
    });
    if (state.groups.empty()) return;
    const auto total = static_cast<size_t>(state.groups.back().end());
    context.parallel_for(total, state.grain, [&](size_t begin, size_t end) {
      for (const RegionGroup& group : state.groups) {
        group.copy(context, static_cast<int64_t>(begin), static_cast<int64_t>(end));
      }
    });
  }
};

}  // namespace

void add_raster(sdk::Backend& backend) {
  backend.add_kernel<Raster>("Raster", TENON_DTYPE_ANY, TENON_FORMAT_ANY);
}

}  // namespace tenon::cpu
