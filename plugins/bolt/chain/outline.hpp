// A chain: a depthwise Conv or a Pool, with the layers that it can share a pass with.
//
//   [expand: any Conv without groups] -> window -> [project: a pointwise Conv] or [spatial mean]
//
// This file describes one without its weights, and plans it for a shape.
#pragma once

#include <optional>
#include <string>

#include "bolt/layers/direct_layer.hpp"
#include "bolt/layers/window_layer.hpp"
#include "bolt/planning/split.hpp"

namespace tenon::bolt {

bool can_expand(const sdk::Node& node);
bool can_project(const sdk::Node& node);
bool is_spatial_mean(const sdk::Node& node);

struct ChainParts {
  /// Nothing unless the nodes are a chain, in which each reads the one before.
  static std::optional<ChainParts> match(const std::vector<sdk::Node>& nodes);

  const sdk::Node& first() const { return expand ? *expand : window; }
  /// The part that makes the step's first output.
  const sdk::Node& last() const { return project ? *project : window; }

  std::optional<sdk::Node> expand;
  sdk::Node window;
  std::optional<sdk::Node> project;
  std::optional<sdk::Node> mean;
};

/// A chain's shapes, and the strips of the window's output rows in which it runs.
struct ChainLayout {
  int64_t blocks() const { return block_count(window_input[1]); }
  /// Whether each block has its own ring, which carries rows from one band to the next.
  bool keeps_rings() const { return band_rows < split.strip_size(); }

  std::vector<int64_t> window_input;
  std::vector<int64_t> window_output;
  Geometry expand;
  Geometry window;
  /// The window's input rows that are kept at once, a power of two, and the output rows that are
  /// made from them.
  int64_t ring_rows;
  int64_t step_rows;
  /// A strip is made in bands of at most so many output rows, whose data stay in cache.
  int64_t band_rows;
  Split split;
};

struct ChainOutline {
  explicit ChainOutline(const ChainParts& parts);

  /// From the dimensions of the first part's input and of the last part's output.
  ChainLayout lay_out(sdk::Dims input, sdk::Dims output, size_t threads) const;
  /// For `tenon explain`.
  std::string name() const;

  std::optional<Convolution> expand;
  WindowLayer window;
  std::optional<Convolution> project;
  bool has_mean;

 private:
  double task_nanoseconds(const ChainLayout& layout, int64_t rows, int64_t blocks) const;
  int64_t row_bytes(const ChainLayout& layout) const;

  /// The time of each part's epilogue for a vector.
  double expand_epilogue_ = 0;
  double window_epilogue_ = 0;
  double project_epilogue_ = 0;
};

}  // namespace tenon::bolt
