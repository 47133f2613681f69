// How much a model may ask for, and the checks that hold it to that.
#pragma once

#include <tenon/plugin.h>

#include <cstddef>
#include <string_view>

namespace tenon::core {

/// Three quarters of the memory that the process can have.
size_t default_memory_limit();

/// Each is the option of its name with "max-" before it.
struct Limits {
  /// Kernels keep axes in arrays, bodies are walked by recursion, and slots are counted in 32 bits.
  static constexpr size_t highest_rank = TENON_MAX_RANK;
  static constexpr size_t highest_nesting = 500;
  static constexpr size_t highest_nodes = 100'000'000;

  size_t rank = highest_rank;
  size_t nesting = 48;
  size_t nodes = 1'000'000;
  size_t trips = 250'000;
  size_t memory = default_memory_limit();
};

/// Each of these throws if its number is past the limit that is in force: see Budget.
void check_rank(size_t rank);
/// `what` is plural: "subgraphs".
void check_nesting(size_t depth, std::string_view what);
void check_nodes(size_t count);
/// The regions of one Raster cost as much as nodes do, and have their limit.
void check_regions(size_t count);
void check_trips(size_t count);
void check_memory(size_t bytes);

}  // namespace tenon::core
