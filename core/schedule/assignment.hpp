// Who can run a node, on what terms, and who would not.
#pragma once

#include "core/graph/graph.hpp"

namespace tenon::core {

struct Creator;

/// A creator's offer.
struct Choice {
  const Creator* creator;
  double cost;
  std::vector<Format> input_formats;
  std::vector<uint32_t> input_flags;
  std::vector<Format> output_formats;
};

struct Refusal {
  std::string backend;
  std::string reason;
};

struct Assignment {
  enum class Way : uint8_t {
    kernel,  // a kernel for the node's own op
    raster,  // a Raster kernel, given the op's regions
    core     // no kernel
  };

  /// The cheapest, and once formats are chosen the only one. Not for the core's own nodes.
  const Choice& best() const { return choices.front(); }

  Way way = Way::core;
  size_t tier = 0;
  std::vector<Choice> choices;  // by rising cost
  std::vector<Refusal> refusals;
  /// Shape arithmetic: done when a plan is made, and not in a run.
  bool at_resize = false;
};

/// The node as a Raster creator sees it: the inputs whose elements may be copied, and one output.
Node as_raster(const Node& node);

bool is_shaping_input(const Node& node, size_t input);

}  // namespace tenon::core
