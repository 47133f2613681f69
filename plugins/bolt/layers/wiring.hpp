// How the nodes that a kernel computes are connected to the inputs of its step.
#pragma once

#include <tenon/sdk/node.hpp>

#include <vector>

#include "common/expression/simplify.hpp"

namespace tenon::bolt {

/// A step's parts are those of a Subgraph node, or the one node itself.
class Wiring {
 public:
  static constexpr size_t inner = ~size_t{0};

  explicit Wiring(const sdk::Node& step);

  const std::vector<sdk::Node>& parts() const { return parts_; }

  /// The step's input that a part reads as its own input `index`; `inner` if a part makes it.
  size_t input(const sdk::Node& part, size_t index) const;

  /// A part's epilogue in terms of the step's inputs.
  common::Instructions epilogue(const sdk::Node& part) const;
  bool epilogues_read_inner_values() const;

  /// Asks for the epilogues' full-size inputs in blocks and for all else plain, and states which
  /// weights are packed. The caller then asks for the format of its data.
  void offer_operands(sdk::Offer& offer) const;

  /// Lets the output replace a residual that `part`, the last, reads once and in its tiles.
  void offer_residual_in_place(const sdk::Node& part, int64_t channels, sdk::Offer& offer) const;

 private:
  /// How many operands of the parts are this input of the step.
  size_t uses(size_t step_input) const;

  sdk::Node step_;
  std::vector<sdk::Node> parts_;
};

}  // namespace tenon::bolt
