// Winograd's transforms for 3x3 kernels, on one channel block of a range of tiles.
//
// F(m, 3) down and F(n, 3) across compute a tile of m x n outputs from (m + 2) x (n + 2) inputs,
// with one product for each of those positions. Tiles are numbered row by row through the whole
// batch.
#pragma once

#include <cstdint>

#include "bolt/blocks.hpp"
#include "bolt/geometry.hpp"
#include "common/expression/activation.hpp"

namespace tenon::bolt {

/// 2x2, 2x4, 4x4 or 6x6.
struct TileSize {
  constexpr int64_t positions() const { return (rows + 2) * (columns + 2); }

  int64_t rows;
  int64_t columns;
};

struct TileGrid {
  TileGrid(const Geometry& of, TileSize tile_size)
      : geometry(of),
        size(tile_size),
        down(sdk::ceil_div(of.rows.output, size.rows)),
        across(sdk::ceil_div(of.columns.output, size.columns)) {}

  int64_t count() const { return geometry.images * down * across; }

  Geometry geometry;
  TileSize size;
  int64_t down;
  int64_t across;
};

/// Where the transformed tiles of one block lie, in floats. Tiles come in bundles of neighbours.
struct TileLayout {
  int64_t row_stride;
  int64_t column_stride;
  int64_t bundle_size;
  /// Zero if one bundle holds all tiles.
  int64_t bundle_stride;
};

struct InputTransform {
  const TileGrid* grid;
  Range tiles;
  /// The block in the first image.
  const float* input;
  int64_t image_stride;
  float* transformed;
  TileLayout layout;
};

struct OutputTransform {
  const TileGrid* grid;
  Range tiles;
  const float* transformed;
  TileLayout layout;
  /// The block in the first image. `addend` may be null, or the same as `output`.
  float* output;
  const float* addend;
  int64_t image_stride;
  const float* bias;
  common::Activation activation;
};

void transform_input(const InputTransform& job);
void transform_output(const OutputTransform& job);

/// The products of F(4, 3) for one bundle of tiles and one output block, from weights that are
/// transformed in registers as they are used.
struct LeanProduct {
  /// [input block][row][column][tile][lane]
  const float* input;
  int64_t depth;
  /// [k][tap][lane]
  const float* weights;
  /// [row][column][tile][lane], which is added to if `accumulates`.
  float* output;
  bool accumulates;
  /// Memory to prefetch meanwhile.
  uintptr_t later;
  int64_t later_bytes;
};

/// The tiles in a bundle of LeanProduct.
constexpr int64_t lean_bundle(bool many_registers) {
  return many_registers ? 4 : 1;
}

void multiply_lean(const LeanProduct& product);

}  // namespace tenon::bolt
