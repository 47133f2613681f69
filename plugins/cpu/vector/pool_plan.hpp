// Pooling in two steps: whole input rows are folded into a padded row, then windows along that.
#pragma once

#include <tenon/sdk/window.hpp>

#include <cstdint>
#include <vector>

namespace tenon::cpu {

/// A row runs along the last spatial axis. Rows are numbered through all planes.
struct PoolPlan {
  /// The most floats in a vector.
  static constexpr int64_t widest_vector = 16;

  PoolPlan(const std::vector<sdk::WindowAxis>& axes, bool counts_padding);

  sdk::WindowAxis along;
  int64_t input_plane = 1;
  int64_t rows_per_plane = 1;
  /// Output row r of a plane folds the input rows at sources[starts[r]] up to sources[starts[r+1]].
  std::vector<int64_t> sources;
  std::vector<size_t> starts;
  /// An average is the sum times the weights of its row and of its column.
  std::vector<float> row_weights;
  std::vector<float> column_weights;
  /// Includes room for the lanes of a last vector that give no output.
  int64_t padded_width;
  /// The padded rows that are made before any is read, so that their stores have landed.
  int64_t strip_rows;
};

}  // namespace tenon::cpu
