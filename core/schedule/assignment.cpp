// How a node's operands look to whoever runs it.
#include "core/schedule/assignment.hpp"

#include <tenon/sdk/once.hpp>

#include <algorithm>

#include "core/registry/plugin.hpp"

namespace tenon::core {

void add_refusals(Refusals& refusals, const Refusals& more) {
  for (const Refusal& refusal : more) {
    const auto same = [&](const Refusal& other) {
      return other.backend == refusal.backend && other.reason == refusal.reason &&
             other.given_back_by == refusal.given_back_by;
    };
    if (std::none_of(refusals.begin(), refusals.end(), same)) refusals.push_back(refusal);
  }
}

const std::string& Assignment::backend_name() const {
  return best().creator->backend->name;
}

Node as_raster(const Node& node) {
  const Op& raster = sdk::made_once([] { return Op{.name = "Raster"}; });
  Node result{.op = &raster, .name = node.name, .outputs = {node.outputs[0]}};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && !is_shaping_input(node, i)) result.inputs.push_back(node.inputs[i]);
  }
  return result;
}

bool is_shaping_input(const Node& node, size_t input) {
  if (node.assignment && !node.assignment->shaping_inputs.empty()) {
    return node.assignment->shaping_inputs[input];
  }
  return input < 64 && ((node.op->shaping_inputs >> input) & 1) != 0;
}

}  // namespace tenon::core
