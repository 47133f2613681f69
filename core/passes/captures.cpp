// Stops passing to a node's bodies the values that none of them reads any more.
#include <algorithm>
#include <unordered_set>

#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// Drops those of the last values whose flag is not set.
void keep_last(Values& values, const std::vector<bool>& kept) {
  const size_t first = values.size() - kept.size();
  size_t count = first;
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) values[count++] = values[first + i];
  }
  values.resize(count);
}

}  // namespace

Replacement drop_unused_captures(Rewriter& /*rewriter*/, Node& node) {
  if (node.capture_count == 0) return std::nullopt;
  std::vector<bool> used(node.capture_count);
  for (const Graph& body : node.bodies) {
    std::unordered_set<ValuePtr> read(body.outputs.begin(), body.outputs.end());
    for (const Node& inner : body.nodes) read.insert(inner.inputs.begin(), inner.inputs.end());
    const size_t first = body.inputs.size() - used.size();
    for (size_t i = 0; i < used.size(); ++i) {
      if (read.contains(body.inputs[first + i])) used[i] = true;
    }
  }
  keep_last(node.inputs, used);
  for (Graph& body : node.bodies) keep_last(body.inputs, used);
  node.capture_count = static_cast<size_t>(std::count(used.begin(), used.end(), true));
  return std::nullopt;
}

}  // namespace tenon::core
