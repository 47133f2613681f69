// Weighs Winograd against the direct convolution, and takes each task through its three stages.
#include "bolt/integer/winograd.hpp"

#include <algorithm>
#include <cstring>

#include "bolt/blocks.hpp"
#include "bolt/integer/transforms.hpp"
#include "bolt/integer/winograd_weights.hpp"
#include "bolt/planning/forced.hpp"
#include "common/cost.hpp"
#include "common/gemm/gemm.hpp"

namespace tenon::bolt {
namespace {

/// Keeps the 36 points of a tile out of one another's cache sets.
constexpr int64_t skew = 64;
/// The tiles of a row whose sums wait in the first-level cache to be written.
constexpr int64_t tiles_in_run = 4;
/// A task with fewer would wait for its weights.
constexpr int64_t fewest_tiles = 25;
/// Of the transforms, for each tile and channel.
constexpr double input_flops = 220;
constexpr double output_flops = 500;

integer::Dot direct_dot() {
  return integer::forced_dot().value_or(integer::best_dot());
}

integer::Dot dot_of_words() {
  const integer::Dot dot = direct_dot();
  const bool has_vnni = dot == integer::Dot::vnni || dot == integer::Dot::vnni_words;
  return has_vnni ? integer::Dot::vnni_words : integer::Dot::words;
}

int64_t padded_channels(const integer::Filter& filter) {
  return sdk::round_up(filter.channels, 2 * lanes());
}

/// Of the tiles' products and transforms, and of reading the weights.
common::gemm::TaskCost winograd_cost(const integer::Filter& filter) {
  const auto terms = static_cast<double>(tile_points * 2 * pair_count(filter));
  return {.element = terms * integer::term_nanoseconds(dot_of_words()) +
                     common::arithmetic_nanoseconds(output_flops),
          .row = common::arithmetic_nanoseconds(input_flops *
                                                static_cast<double>(padded_channels(filter))),
          .column = common::traffic_nanoseconds(terms * sizeof(int16_t))};
}

bool is_faster(const sdk::Node& node, const integer::Filter& filter) {
  const sdk::Dims output = node.output(0).hint();
  const auto tiles = static_cast<double>(output[0]) *
                     static_cast<double>(sdk::ceil_div(output[2], tile_side)) *
                     static_cast<double>(sdk::ceil_div(output[3], tile_side));
  const auto columns = static_cast<double>(filter.outputs);
  const common::gemm::TaskCost cost = winograd_cost(filter);
  return tiles * (columns * cost.element + cost.row) + columns * cost.column <
         common::hint_count(node.output(0)) * static_cast<double>(filter.depth()) *
             integer::term_nanoseconds(direct_dot());
}

/// The image, and the first output row and column, of a tile.
struct TilePlace {
  TilePlace(const IntegerWinograd::Plan& plan, int64_t tile)
      : image(tile / plan.tiles_across / plan.tiles_down),
        y(tile / plan.tiles_across % plan.tiles_down * tile_side),
        x(tile % plan.tiles_across * tile_side) {}

  /// Moves on by `tiles`, which end in this row at the latest.
  void advance(const integer::Images& images, int64_t tiles) {
    x += tiles * tile_side;
    if (x < images.columns.output) return;
    x = 0;
    y += tile_side;
    if (y < images.rows.output) return;
    y = 0;
    ++image;
  }

  int64_t image;
  int64_t y;
  int64_t x;
};

/// A tile's inputs: where they lie, or if some are padding, a copy in `spare`.
Patch find_patch(const integer::Images& images, const TilePlace& place,
                 const integer::Source& source, int64_t channels, uint8_t* spare) {
  const int64_t height = images.rows.input;
  const int64_t width = images.columns.input;
  const int64_t top = place.y - images.rows.pad_begin;
  const int64_t left = place.x - images.columns.pad_begin;
  const auto pixel = [&](int64_t y, int64_t x) {
    return source.bytes + ((place.image * height + y) * width + x) * channels;
  };
  if (top >= 0 && left >= 0 && top + patch_side <= height && left + patch_side <= width) {
    return {pixel(top, left), width * channels, channels, source.coding};
  }
  std::memset(spare, source.coding.zero_point ^ source.coding.flip,
              static_cast<size_t>(tile_points * channels));
  const int64_t x = std::max<int64_t>(left, 0);
  const int64_t count = std::min(left + patch_side, width) - x;
  const int64_t bottom = std::min(top + patch_side, height);
  for (int64_t y = std::max<int64_t>(top, 0); y < bottom && count > 0; ++y) {
    std::memcpy(spare + ((y - top) * patch_side + x - left) * channels, pixel(y, x),
                static_cast<size_t>(count * channels));
  }
  return {spare, patch_side * channels, channels, source.coding};
}

/// Transforms and writes one panel's sums, a run of tiles at a time.
void write_tiles(const sdk::Operands& operands, const IntegerWinograd::Plan& plan,
                 common::gemm::Range tiles, common::gemm::Range columns, const int32_t* sums,
                 const integer::Destination& destination) {
  const integer::Images& images = plan.images;
  const int64_t panel = plan.grid.columns.unit;
  const int64_t row_stride = tiles_in_run * tile_side * panel;
  alignas(64) int32_t outputs[tile_side * tiles_in_run * tile_side * integer::widest_panel];
  TilePlace place(plan, tiles.begin);
  for (int64_t tile = 0; tile < tiles.size();) {
    const int64_t width = std::min(std::min(tiles_in_run, tiles.size() - tile) * tile_side,
                                   images.columns.output - place.x);
    const int64_t count = sdk::ceil_div(width, tile_side);
    restore_tiles({sums + tile * panel, plan.sums_stride}, count, columns.size(), outputs,
                  row_stride);
    for (int64_t y = 0; y < std::min(tile_side, images.rows.output - place.y); ++y) {
      const int64_t row = place.image * images.rows.output + place.y + y;
      const integer::Block block{row * images.columns.output + place.x, width, columns.begin,
                                 columns.size()};
      integer::write_sums({outputs + y * row_stride, panel}, block, destination);
      integer::finish_block(operands, destination, block);
    }
    place.advance(images, count);
    tile += count;
  }
}

}  // namespace

/// A worker's scratch memory.
struct IntegerWinograd::Buffers {
  int32_t* sums;    ///< [point][tile][column of a panel]
  int16_t* inputs;  ///< [point][tile][channel]
  uint8_t* patch;
};

bool IntegerWinograd::suits(const sdk::NodeStore& store) {
  const sdk::Node& node = store.node();
  const integer::Filter filter(node);
  const sdk::Window window(node);
  const auto is_plain = [&](size_t axis) {
    return node.input(1).dims()[2 + axis] == 3 && window.stride(axis) == 1 &&
           window.dilation(axis) == 1;
  };
  if (filter.groups != 1 || node.input(1).rank() != 4 || !is_plain(0) || !is_plain(1) ||
      is_forced("direct") || !(is_forced("winograd4") || is_faster(node, filter))) {
    return false;
  }
  // The answer is stored as weights are, so that a prepared file's originals are never read.
  const common::WeightBuffer<int32_t> verdict(store, "winograd, verdict", 1, [&](int32_t* exact) {
    *exact = is_exact_in_winograd(node, filter) ? 1 : 0;
  });
  return *verdict.data() != 0;
}

IntegerWinograd::IntegerWinograd(const sdk::Node& node, const sdk::Environment& environment)
    : filter_(node),
      dot_(dot_of_words()),
      weights_({node, environment}, "winograd",
               sdk::round_up(filter_.outputs, lanes()) * tile_points * 2 * pair_count(filter_),
               [&](int16_t* target) { pack_winograd(node, filter_, target); }) {}

IntegerWinograd::Plan IntegerWinograd::plan(const integer::Images& images,
                                            sdk::ResizeContext& context) const {
  Plan plan{images, sdk::ceil_div(images.rows.output, tile_side),
            sdk::ceil_div(images.columns.output, tile_side)};
  const int64_t panel = integer::panel_width();
  const int64_t channels = padded_channels(filter_);
  plan.grid = {1, {images.count * plan.tiles_down * plan.tiles_across}, {filter_.outputs, panel}};
  const int64_t tile_floats = tile_points * (channels / 2 + panel);
  plan.grid.rows.limit(std::max(common::gemm::cached_floats() / tile_floats, fewest_tiles));
  plan.grid.share_among(static_cast<int64_t>(context.thread_count()), winograd_cost(filter_));

  const int64_t tiles = plan.grid.rows.longest();
  for (int64_t tile = 0; tile < tiles; ++tile) {
    plan.starts.push_back(static_cast<int32_t>(tile * channels * 2));
  }
  for (int64_t pair = 0; pair < pair_count(filter_); ++pair) {
    plan.offsets.push_back(static_cast<int32_t>(pair * integer::step_size));
  }
  plan.input_stride = tiles * channels + skew / 2;
  plan.sums_stride = tiles * panel + skew / 4;
  plan.worker_size =
      sdk::round_up(tile_points * (4 * plan.sums_stride + 2 * plan.input_stride + channels), 64);
  const size_t workers = plan.grid.threaded ? context.thread_count() : 1;
  plan.scratch = context.reserve_scratch(static_cast<size_t>(plan.worker_size) * workers);
  context.set_algorithm("winograd4");
  return plan;
}

void IntegerWinograd::transform_inputs(const Plan& plan, common::gemm::Range tiles,
                                       const integer::Source& source,
                                       const Buffers& buffers) const {
  const int64_t channels = padded_channels(filter_);
  TilePlace place(plan, tiles.begin);
  for (int64_t tile = 0; tile < tiles.size(); ++tile, place.advance(plan.images, 1)) {
    transform_patch(find_patch(plan.images, place, source, filter_.channels, buffers.patch),
                    buffers.inputs + tile * channels, plan.input_stride);
  }
}

void IntegerWinograd::multiply(const Plan& plan, int64_t tiles, common::gemm::Range columns,
                               const Buffers& buffers) const {
  alignas(64) static constexpr int32_t zeros[integer::widest_panel] = {};
  const int64_t vectors = block_count(columns.size());
  const int64_t pairs = pair_count(filter_);
  const int64_t point_size = pairs * vectors * lanes();
  const integer::Multiply multiply_point = integer::find_multiply(dot_, vectors);
  integer::Strip strip{.starts = plan.starts.data(),
                       .rows = tiles,
                       .offsets = plan.offsets.data(),
                       .steps = pairs,
                       .weights = reinterpret_cast<const int32_t*>(weights_.data()) +
                                  columns.begin * tile_points * pairs,
                       .initial = zeros,
                       .ahead_step = integer::fetching_step(tiles, vectors * lanes())};
  for (int64_t point = 0; point < tile_points; ++point, strip.weights += point_size) {
    strip.input = reinterpret_cast<const uint8_t*>(buffers.inputs + point * plan.input_stride);
    strip.sums = buffers.sums + point * plan.sums_stride;
    strip.ahead = reinterpret_cast<const char*>(strip.weights + point_size);
    multiply_point(strip);
  }
}

void IntegerWinograd::run(sdk::RunContext& context, const Plan& plan, const integer::Source& source,
                          const integer::Destination& destination) const {
  plan.grid.run(context, [&](const common::gemm::Task& task, int64_t worker) {
    Buffers buffers{
        context.scratch<int32_t>(plan.scratch + static_cast<size_t>(worker * plan.worker_size))};
    buffers.inputs = reinterpret_cast<int16_t*>(buffers.sums + tile_points * plan.sums_stride);
    buffers.patch = reinterpret_cast<uint8_t*>(buffers.inputs + tile_points * plan.input_stride);
    transform_inputs(plan, task.rows, source, buffers);
    const int64_t panel = plan.grid.columns.unit;
    for (int64_t column = task.columns.begin; column < task.columns.end; column += panel) {
      const common::gemm::Range columns{column, std::min(column + panel, task.columns.end)};
      multiply(plan, task.rows.size(), columns, buffers);
      write_tiles(context, plan, task.rows, columns, buffers.sums, destination);
    }
  });
}

}  // namespace tenon::bolt
