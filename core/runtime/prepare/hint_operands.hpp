// A node's operands at the hint shapes, as a RuleContext takes them.
#pragma once

#include <vector>

#include "core/graph/graph.hpp"

namespace tenon::core {

struct HintOperands {
  explicit HintOperands(const Node& node) {
    for (const ValuePtr& input : node.inputs) inputs.push_back(input ? &input->hint : nullptr);
    for (const ValuePtr& output : node.outputs) outputs.push_back(output ? output->hint : Facts{});
  }

  std::vector<const Facts*> inputs;
  std::vector<Facts> outputs;
};

}  // namespace tenon::core
