// Copies of one two-dimensional tile, to which Raster reduces every region.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::cpu {

/// Strides count elements.
struct Tile {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t source_row = 0;
  int64_t source_column = 1;
  int64_t target_row = 0;
  int64_t target_column = 1;

  /// The source is contiguous down the columns, and the target along the rows.
  bool transposes() const { return source_row == 1 && target_column == 1 && source_column > 1; }
};

using TileCopy = void (*)(const std::byte* source, std::byte* target, const Tile& tile);

/// The fastest copy for tiles with these strides and at most these extents.
TileCopy find_tile_copy(const Tile& tile, int64_t element_size);

}  // namespace tenon::cpu
