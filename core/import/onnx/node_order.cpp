// A depth-first topological sort, with its own stack because a chain of nodes may be long.
#include "core/import/onnx/node_order.hpp"

#include <unordered_map>
#include <unordered_set>

#include "core/error.hpp"

namespace tenon::core::onnx {
namespace {

void append_reads(const NodeProto& node, Names& reads);

void append_outer_reads(const GraphProto& body, Names& reads) {
  std::unordered_set<std::string_view> own;
  Names all;
  for (const ValueInfoProto& input : body.inputs) own.insert(input.name);
  for (const auto& [name, tensor] : body.initializers) own.insert(name);
  for (const NodeProto& node : body.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
    append_reads(node, all);
  }
  for (const ValueInfoProto& output : body.outputs) all.push_back(output.name);
  for (const std::string_view name : all) {
    if (own.insert(name).second) reads.push_back(name);
  }
}

void append_reads(const NodeProto& node, Names& reads) {
  reads.insert(reads.end(), node.inputs.begin(), node.inputs.end());
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.kind == AttributeProto::Kind::graph) append_outer_reads(attribute.graph, reads);
  }
}

struct Visit {
  size_t node;
  Names unseen_reads;
};

}  // namespace

std::vector<const NodeProto*> in_running_order(const std::vector<NodeProto>& nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : nodes[i].outputs) {
      if (name.empty() || producers.emplace(name, i).second) continue;
      invalid(R"(the value "{}" is made more than once)", name);
    }
  }
  enum class State : uint8_t { unseen, open, placed };
  std::vector<State> states(nodes.size(), State::unseen);
  std::vector<const NodeProto*> order;
  std::vector<Visit> stack;
  const auto open = [&](size_t node) {
    if (states[node] != State::unseen) return;
    states[node] = State::open;
    append_reads(nodes[node], stack.emplace_back(Visit{node}).unseen_reads);
  };
  for (size_t root = 0; root < nodes.size(); ++root) {
    open(root);
    while (!stack.empty()) {
      Visit& visit = stack.back();
      if (visit.unseen_reads.empty()) {
        states[visit.node] = State::placed;
        order.push_back(&nodes[visit.node]);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(visit.unseen_reads.back());
      visit.unseen_reads.pop_back();
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::open) {
        invalid(R"(the graph has a cycle: "{}" depends on itself)", producer->first);
      }
      open(producer->second);
    }
  }
  return order;
}

}  // namespace tenon::core::onnx
