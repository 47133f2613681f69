// The vector loops of integer Winograd: bytes to points, and the points' sums to outputs.
#pragma once

#include <cstdint>

#include "common/integer/write.hpp"

namespace tenon::bolt {

inline constexpr int64_t tile_side = 4;
inline constexpr int64_t patch_side = tile_side + 2;
inline constexpr int64_t tile_points = patch_side * patch_side;

/// The pixels under a tile.
struct Patch {
  const uint8_t* first;
  int64_t row_stride;
  int64_t channels;
  common::integer::Coding coding;
};

/// Writes whole vectors of channels at each point, less the zero point.
void transform_patch(const Patch& patch, int16_t* points, int64_t point_stride);

/// For tiles that lie side by side. At each point a tile has a panel's width of sums, and so has
/// each output pixel.
void restore_tiles(common::integer::Sums points, int64_t tiles, int64_t columns, int32_t* outputs,
                   int64_t row_stride);

}  // namespace tenon::bolt
