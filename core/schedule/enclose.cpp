// Finds what a set of nodes reads from outside, and what is needed of it there.
#include "core/schedule/enclose.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/ops/op.hpp"
#include "core/schedule/assignment.hpp"

namespace tenon::core {
namespace {

std::vector<bool> find_shaping_inputs(const Graph& body) {
  std::unordered_set<ValuePtr> shaping;
  for (const Node& part : body.nodes) {
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      if (is_shaping_input(part, i)) shaping.insert(part.inputs[i]);
    }
  }
  std::vector<bool> marks;
  for (const ValuePtr& input : body.inputs) marks.push_back(shaping.contains(input));
  return marks;
}

}  // namespace

bool can_be_part(const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && is_shaping_input(node, i) && !node.inputs[i]->constant()) return false;
  }
  return !node.op->data_dependent && !node.op->random && !node.is("Subgraph");
}

Encloser::Encloser(const Graph& graph) : graph_(&graph) {
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValuePtr& input : graph.nodes[i].inputs) readers_[input.get()].push_back(i);
  }
  for (const ValuePtr& output : graph.outputs) readers_[output.get()].push_back(SIZE_MAX);
}

std::optional<Node> Encloser::enclose(const Parts& parts) {
  Graph body;
  std::unordered_set<ValuePtr> known = {nullptr};
  std::string sources;
  for (const size_t part : parts) {
    const Node& node = body.nodes.emplace_back(graph_->nodes[part]);
    sources += (sources.empty() ? "" : "+") + node.sources;
    for (const ValuePtr& input : node.inputs) {
      if (known.insert(input).second) body.inputs.push_back(input);
    }
    for (const ValuePtr& output : node.outputs) {
      if (!known.insert(output).second) continue;
      // Readers are in rising order, so this is the first one outside.
      const std::vector<size_t>& readers = readers_[output.get()];
      const auto outsider = std::find_if(readers.begin(), readers.end(), [&](size_t reader) {
        return !std::binary_search(parts.begin(), parts.end(), reader);
      });
      if (outsider == readers.end()) continue;
      if (*outsider < parts.back()) return std::nullopt;
      body.outputs.push_back(output);
    }
  }
  if (body.outputs.empty()) return std::nullopt;
  const Assignment open{.way = Assignment::Way::open, .shaping_inputs = find_shaping_inputs(body)};
  return Node{.op = find_builtin_op("Subgraph"),
              .name = body.nodes[0].name,
              .sources = std::move(sources),
              .inputs = body.inputs,
              .outputs = body.outputs,
              .bodies = {body},
              .assignment = std::make_shared<const Assignment>(open)};
}

void replace_parts(Graph& graph, const Parts& parts, Node node) {
  for (const size_t part : parts) graph.nodes[part] = {};
  graph.nodes[parts.back()] = std::move(node);
}

}  // namespace tenon::core
