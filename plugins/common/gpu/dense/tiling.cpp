// Lists tiles, models their time, and reads and writes recipes.
#include "common/gpu/dense/tiling.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

namespace tenon::gpu {
namespace {

using sdk::ceil_div;

/// From large products down to small ones, then for a vector on either side and for narrow groups.
constexpr Tile gpu_tiles[] = {
    {128, 128, 16, 8, 8, 1}, {128, 64, 16, 8, 4, 1}, {64, 64, 32, 8, 8, 4},
    {64, 32, 64, 8, 4, 4},   {64, 32, 32, 4, 4, 2},  {32, 64, 32, 4, 4, 2},
    {32, 32, 64, 8, 4, 8},   {32, 16, 128, 4, 4, 8}, {32, 8, 128, 4, 4, 16},
    {16, 16, 128, 4, 4, 16}, {4, 16, 256, 4, 4, 64}, {16, 4, 256, 4, 4, 64},
    {4, 64, 32, 4, 4, 8},
};

/// A CPU gains nothing from slices, and compiles slowly.
constexpr Tile cpu_tiles[] = {{32, 32, 16, 4, 4, 1}};

/// For kernels that cannot have the work-groups above. The last fits any device.
constexpr Tile modest_tiles[] = {{16, 16, 16, 4, 4, 1}, {4, 4, 8, 4, 4, 1}};

constexpr int64_t split_counts[] = {1, 2, 3, 4, 6, 8, 12, 16, 32, 64};

/// In cycles of a compute unit with 128 lanes.
double estimate_cycles(const ProductShape& shape, const Tile& tile, int64_t splits,
                       const Limits& limits) {
  constexpr double local_load = 4;      // of a multiply-add, for each value
  constexpr double fetch = 1.0 / 16;    // for each element of a matrix
  constexpr double gather = 1.0 / 6;    // for each element of a window
  constexpr double step_latency = 700;  // of a fetch and two barriers
  constexpr double finish = 1.0 / 16;   // for each partial sum
  constexpr double second_launch = 9000;
  constexpr double resident_sums = 16384;

  const double area = tile.rows * tile.columns;
  const double loads = 1.0 / tile.item_rows + 1.0 / tile.item_columns;
  const double step = tile.depth * (area / 128 * (1 + local_load * loads / 2) + tile.rows * fetch +
                                    tile.columns * (shape.gathers_windows ? gather : fetch));
  const auto steps = static_cast<double>(ceil_div(ceil_div(shape.depth, tile.depth), splits));
  const int64_t groups = shape.batches * splits * ceil_div(shape.rows, tile.rows) *
                         ceil_div(shape.columns, tile.columns);
  const auto turns = static_cast<double>(ceil_div(groups, limits.compute_units));
  const double waves = std::max(1.0, turns * area * tile.slices / resident_sums);
  const double cycles =
      turns * (steps * step + area * tile.slices * finish) + waves * (steps + 1) * step_latency / 2;
  return splits == 1 ? cycles : cycles + second_launch + turns * area * finish * 2;
}

[[noreturn]] void reject(std::string_view recipe) {
  sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "the option recipe has the part \"", recipe,
            "\", but takes a tile such as 32x32x64/4x4/4, splitN, image, winograd2 and winograd4, "
            "joined by +");
}

/// The numbers of a text such as "32x32/4", each from 1 to 1024.
std::vector<int> numbers_in(std::string_view part, size_t start) {
  std::vector<int> numbers;
  const char* end = part.data() + part.size();
  for (const char* next = part.data() + start;; ++next) {
    int number = 0;
    next = std::from_chars(next, end, number).ptr;
    if (number < 1 || number > 1024) reject(part);
    numbers.push_back(number);
    if (next == end) return numbers;
  }
}

Tile parse_tile(std::string_view part) {
  const std::vector<int> numbers = numbers_in(part, 0);
  const auto is_power = [](int number) { return std::has_single_bit<unsigned>(number); };
  if (numbers.size() != 6 || !std::all_of(numbers.begin(), numbers.end(), is_power)) reject(part);
  const Tile tile{numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]};
  const auto divides = [](int item, int whole) { return item >= 4 && item <= std::min(whole, 8); };
  if (!divides(tile.item_rows, tile.rows) || !divides(tile.item_columns, tile.columns) ||
      tile.depth < std::max(8, tile.slices) ||
      tile.items() * 4 < std::max(tile.rows, tile.columns)) {
    reject(part);
  }
  return tile;
}

}  // namespace

double ProductShape::flops() const {
  return 2 * static_cast<double>(batches * rows * columns) * static_cast<double>(depth);
}

bool Tile::fits(const Limits& limits) const {
  const int64_t local_floats = std::max(depth * (rows + columns + 8), 16 * items());
  return items() <= std::min(limits.group_size, limits.group_extents.x) &&
         local_floats * 4 <= limits.local_bytes;
}

std::vector<Tiling> rank_tilings(const ProductShape& shape, const Limits& limits) {
  std::vector<Tiling> tilings;
  const auto add = [&](const Tile& tile, int64_t splits) {
    if (!tile.fits(limits) || (splits > 1 && splits * tile.depth > shape.depth)) return;
    tilings.push_back(
        {tile, splits, estimate_cycles(shape, tile, splits, limits) / limits.gigahertz});
  };
  for (const Tile& tile : limits.is_gpu ? std::span<const Tile>(gpu_tiles) : cpu_tiles) {
    for (const int64_t splits : split_counts) add(tile, splits);
  }
  std::stable_sort(tilings.begin(), tilings.end(),
                   [](const Tiling& a, const Tiling& b) { return a.nanoseconds < b.nanoseconds; });
  for (const Tile& tile : modest_tiles) add(tile, 1);
  return tilings;
}

Recipe Recipe::of(const sdk::Node& node, const sdk::Environment& environment) {
  std::string_view rest =
      node.candidate().empty() ? environment.option("recipe") : node.candidate();
  Recipe recipe;
  while (!rest.empty()) {
    const std::string_view part = rest.substr(0, rest.find('+'));
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    if (part == "image") {
      recipe.uses_image = true;
    } else if (part == "winograd2" || part == "winograd4") {
      recipe.winograd_patch = part.back() - '0';
    } else if (part.starts_with("split") && recipe.tiling) {
      recipe.tiling->splits = numbers_in(part, 5).front();
    } else {
      recipe.tiling = Tiling{parse_tile(part)};
    }
  }
  return recipe;
}

std::string Recipe::name() const {
  std::string parts;
  if (tiling) {
    const Tile& tile = tiling->tile;
    parts = sdk::text("+", tile.rows, "x", tile.columns, "x", tile.depth, "/", tile.item_rows, "x",
                      tile.item_columns, "/", tile.slices);
    if (tiling->splits > 1) parts += sdk::text("+split", tiling->splits);
  }
  if (uses_image) parts += "+image";
  if (winograd_patch != 0) parts += sdk::text("+winograd", winograd_patch);
  return parts.empty() ? parts : parts.substr(1);
}

void list_recipes(std::vector<std::string>& names, Recipe base, const ProductShape& shape,
                  bool has_constant_weights, const Limits& limits, tenon_tune_effort effort) {
  const bool is_fast = effort == TENON_TUNE_FAST;
  const size_t most = (is_fast ? 6 : 32) / (base.winograd_patch == 0 ? 1 : 3);
  const size_t most_images = is_fast ? 0 : 2;
  const double slowest = is_fast ? 1.5 : 3;
  const std::vector<Tiling> tilings = rank_tilings(shape, limits);
  for (size_t i = 0; i < std::min(most, tilings.size()); ++i) {
    if (i > 1 && tilings[i].nanoseconds > slowest * tilings[0].nanoseconds) break;
    base.tiling = tilings[i];
    names.push_back(base.name());
    if (i < most_images && has_constant_weights && limits.image_width > 0) {
      names.push_back(Recipe{base.tiling, true, base.winograd_patch}.name());
    }
  }
}

}  // namespace tenon::gpu
