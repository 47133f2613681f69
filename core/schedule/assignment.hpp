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
  const Device* device = nullptr;  // whose memory it works in
};

struct Refusal {
  std::string backend;
  std::string reason;
  /// Set if this creator had taken the node, and is not to be asked about it again.
  const Creator* given_back_by = nullptr;
};

using Refusals = std::vector<Refusal>;

/// Adds those that are new.
void add_refusals(Refusals& refusals, const Refusals& more);

struct Assignment {
  enum class Way : uint8_t {
    kernel,    // a kernel for the node's own op
    raster,    // a Raster kernel, given the op's regions
    transfer,  // a copy to or from a device
    core,      // no kernel
    part,      // while scheduling: a creator supports it, and its partition is yet to be formed
    open       // while scheduling: it is new or was given back, and is yet to be assigned
  };

  bool has_kernel() const { return !choices.empty(); }
  /// For a node that has a kernel: the cheapest choice, and once formats are chosen the only one.
  const Choice& best() const { return choices.front(); }
  const std::string& backend_name() const;
  /// Null on the host.
  const Device* device() const { return has_kernel() ? best().device : nullptr; }

  Way way = Way::core;
  size_t tier = 0;
  std::vector<Choice> choices;  // by rising cost
  Refusals refusals;
  /// Shape arithmetic: done when a plan is made, and not in a run.
  bool at_resize = false;
  /// For each input of a Subgraph, whether a part's shape depends on it. Empty for any other op.
  std::vector<bool> shaping_inputs;
};

/// The node as a Raster creator sees it: the inputs whose elements may be copied, and one output.
Node as_raster(const Node& node);

bool is_shaping_input(const Node& node, size_t input);

}  // namespace tenon::core
