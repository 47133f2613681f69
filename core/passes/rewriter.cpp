// Rebuilds a graph node by node.
#include "core/passes/rewriter.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace tenon::core {

bool Rewriter::apply(Graph& graph, Workspace& workspace, const Rule& rule) {
  std::vector<Node> old_nodes = std::exchange(graph.nodes, {});
  Rewriter rewriter(graph, workspace);
  const auto count_uses = [&](const Values& values) {
    for (const ValuePtr& value : values) {
      if (value && !value->constant()) ++rewriter.use_counts_[value];
    }
  };
  for (const Node& node : old_nodes) count_uses(node.inputs);
  count_uses(graph.outputs);

  bool changed = false;
  Substitution substitution;
  for (Node& old : old_nodes) {
    Node node = std::move(old);  // so that a replaced node's weights are freed at once
    substitution.apply(node.inputs);
    for (Graph& body : node.bodies) {
      const InBody nested(workspace);
      changed |= apply(body, workspace, rule);
    }
    rewriter.set_origin(node.name, node.sources);
    const std::optional<Values> results = node.misfit ? std::nullopt : rule(rewriter, node);
    if (!results) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    changed = true;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValuePtr& output = node.outputs[i];
      if (!output || results->at(i) == output) continue;
      const ValuePtr& result = (*results)[i];
      if (result->name.empty()) result->name = output->name;
      if (!result->constant()) rewriter.use_counts_[result] += rewriter.use_count(output);
      substitution.set(output, result);
    }
  }
  substitution.apply(graph.outputs);
  drop_dead_nodes(graph);
  return changed;
}

const Node* Rewriter::producer(const ValuePtr& value) {
  for (; indexed_ < graph_->nodes.size(); ++indexed_) {
    for (const ValuePtr& output : graph_->nodes[indexed_].outputs) {
      if (output && !graph_->nodes[indexed_].misfit) producers_[output.get()] = indexed_;
    }
  }
  const auto found = producers_.find(value.get());
  return found == producers_.end() ? nullptr : &graph_->nodes[found->second];
}

const Node* Rewriter::producer(const ValuePtr& value, std::string_view op) {
  const Node* node = producer(value);
  return node != nullptr && node->is(op) ? node : nullptr;
}

size_t Rewriter::use_count(const ValuePtr& value) const {
  const auto found = use_counts_.find(value);
  return found == use_counts_.end() ? 0 : found->second;
}

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return node.is(op); });
}

void drop_dead_nodes(Graph& graph) {
  std::unordered_set<const Value*> needed;
  for (const ValuePtr& output : graph.outputs) needed.insert(output.get());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = graph.nodes[i];
    const auto is_needed = [&](const ValuePtr& value) {
      return value && needed.contains(value.get());
    };
    if (std::none_of(node.outputs.begin(), node.outputs.end(), is_needed)) {
      node.op = nullptr;
      continue;
    }
    for (const ValuePtr& input : node.inputs) needed.insert(input.get());
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

}  // namespace tenon::core
