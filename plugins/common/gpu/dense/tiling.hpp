// The ways to cut a product into work-groups, their names, and estimates of their speed.
#pragma once

#include <tenon/ext/tune.h>
#include <tenon/sdk/environment.hpp>
#include <tenon/sdk/node.hpp>

#include <optional>
#include <string>
#include <vector>

#include "common/gpu/frame/device.hpp"

namespace tenon::gpu {

/// y[batch, row, column] = a[batch, row, depth] * b[batch, depth, column]
struct ProductShape {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool gathers_windows = false;  ///< B is not a matrix in memory

  double flops() const;
};

/// What one work-group makes; product.cl explains the parts. All are powers of two.
struct Tile {
  int rows;
  int columns;
  int depth;
  int item_rows;
  int item_columns;
  int slices;

  int items() const { return rows / item_rows * (columns / item_columns) * slices; }
  bool fits(const Limits& limits) const;
};

struct Tiling {
  Tile tile;
  int64_t splits = 1;  ///< work-groups along the depth; more than one takes a second launch
  double nanoseconds = 0;
};

/// Those that the device can run, from the fastest by estimate to the slowest. Never empty.
std::vector<Tiling> rank_tilings(const ProductShape& shape, const Limits& limits);

/// A tuning candidate, such as "32x32x64/4x4/4+split2+image+winograd4". Any part may be missing.
struct Recipe {
  /// The node's candidate, or else the option `recipe`.
  static Recipe of(const sdk::Node& node, const sdk::Environment& environment);

  std::string name() const;
  Recipe without_winograd() const { return {tiling, uses_image}; }

  std::optional<Tiling> tiling;  ///< none leaves the choice to each set of shapes
  bool uses_image = false;       ///< for constant weights
  int winograd_patch = 0;
};

/// Appends the tilings that are worth timing at this effort, as variations of `base`.
void list_recipes(std::vector<std::string>& names, Recipe base, const ProductShape& shape,
                  bool has_constant_weights, const Limits& limits, tenon_tune_effort effort);

}  // namespace tenon::gpu
