// Ranks the tilings of Tenon's own product by an estimate of their time.
#pragma once

#include "cuda/dense/recipe.hpp"

namespace tenon::cuda {

struct ProductShape {
  int64_t rows;
  int64_t columns;
  int64_t depth;

  int64_t steps() const { return sdk::ceil_div(depth, Tiling::step_depth); }
  int64_t tiles(const Tiling& tiling) const {
    return sdk::ceil_div(rows, tiling.rows) * sdk::ceil_div(columns, tiling.columns);
  }
  double flops() const {
    return 2 * static_cast<double>(rows) * static_cast<double>(columns * depth);
  }
};

/// The blocks that one multiprocessor's registers are shared between.
int64_t resident_blocks(const Tiling& tiling);

/// The shared memory of a block's stages, of which a shallow product needs only some.
int64_t ring_bytes(const Tiling& tiling, const ProductShape& shape);

/// Likeliest first; never empty.
std::vector<Tiling> rank_tilings(const ProductShape& shape, const Hardware& hardware);

/// Adds the likeliest to a list of candidates.
void list_tilings(std::vector<std::string>& names, const ProductShape& shape,
                  const Hardware& hardware, tenon_tune_effort effort);

}  // namespace tenon::cuda
