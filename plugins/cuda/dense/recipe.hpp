// The ways to run a dense op, by the names that tuning stores and that `cuda.algorithm` takes.
//
//   128x64/3/1   Tenon's product: a tile's rows and columns, its stages, and its blocks
//   patch2x4     the depthwise kernel: the pixels of one thread
//   library:2    cuDNN's or cuBLASLt's choice of that rank, from 0, with all that it can fuse
//   unfused:0    the same, with the whole epilogue left to a kernel that follows
#pragma once

#include <tenon/sdk/node.hpp>

#include <optional>
#include <string>

#include "cuda/frame/device.hpp"

namespace tenon::cuda {

struct Tiling {
  static constexpr int64_t step_depth = 64;
  static constexpr int64_t column_multiple = 32;

  int64_t rows;
  int64_t columns;
  int64_t stages;
  int64_t splits = 1;

  std::string name() const { return sdk::text(rows, "x", columns, "/", stages, "/", splits); }
  int64_t threads() const { return rows * 2; }
  int64_t stage_bytes() const { return (rows + columns) * step_depth * 2; }
  /// The shared memory in which a block receives the others' sums.
  int64_t inbox_bytes() const { return splits == 1 ? 0 : rows * columns * 4 + 8; }
};

struct Patch {
  int64_t height;
  int64_t width;

  std::string name() const { return sdk::text("patch", height, "x", width); }
};

struct LibraryChoice {
  int64_t rank = 0;
  bool fuses = true;

  std::string name() const { return sdk::text(fuses ? "library:" : "unfused:", rank); }
};

/// At most one of the three is given, and a kernel ignores one that it cannot follow.
struct Recipe {
  /// The tuning candidate, or else the option. Throws if the option names no recipe.
  Recipe(const sdk::Node& node, const Device& device);

  /// Whether a tiling or a patch is meant for this output: a tuned one suits only the hint shape.
  bool is_meant_for(const sdk::Tensor& output) const {
    return !tuned_count || *tuned_count == output.count();
  }

  std::optional<Tiling> tiling;
  std::optional<Patch> patch;
  std::optional<LibraryChoice> library;
  std::optional<int64_t> tuned_count;
};

/// Adds a library's likeliest choices to a list of candidates.
void list_library_choices(std::vector<std::string>& names, tenon_tune_effort effort);

}  // namespace tenon::cuda
