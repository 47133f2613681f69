// Substitutes values, closes bodies and copies nodes.
#include "core/graph/bodies.hpp"

#include <unordered_set>
#include <utility>

namespace tenon::core {
namespace {

/// In order of first use.
Values outer_values(const std::vector<Graph>& bodies) {
  Values outer;
  std::unordered_set<ValuePtr> seen;
  const auto read = [&](const Values& values) {
    for (const ValuePtr& value : values) {
      if (value && !value->constant() && seen.insert(value).second) outer.push_back(value);
    }
  };
  for (const Graph& body : bodies) {
    seen.insert(body.inputs.begin(), body.inputs.end());
    for (const Node& node : body.nodes) {
      read(node.inputs);
      seen.insert(node.outputs.begin(), node.outputs.end());
    }
    read(body.outputs);
  }
  return outer;
}

ValuePtr twin(const ValuePtr& value) {
  return value ? std::make_shared<Value>(*value) : nullptr;
}

}  // namespace

void Substitution::set(const ValuePtr& old, ValuePtr replacement) {
  if (old && old != replacement) replacements_[old] = std::move(replacement);
}

void Substitution::apply(Values& values) const {
  for (ValuePtr& value : values) {
    if (const auto found = replacements_.find(value); found != replacements_.end()) {
      value = found->second;
    }
  }
}

void Substitution::apply(Graph& graph) const {
  for (Node& node : graph.nodes) apply(node.inputs);
  apply(graph.outputs);
}

void close_bodies(Node& node) {
  if (node.bodies.empty()) return;
  const Values captures = outer_values(node.bodies);
  for (Graph& body : node.bodies) {
    Substitution substitution;
    for (const ValuePtr& capture : captures) {
      substitution.set(capture, body.inputs.emplace_back(twin(capture)));
    }
    substitution.apply(body);
  }
  node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
  node.capture_count += captures.size();
}

void rebind_parts(Node& node) {
  if (!node.is("Subgraph")) return;
  Graph& body = node.bodies[0];
  Substitution substitution;
  for (size_t i = 0; i < node.inputs.size(); ++i) substitution.set(body.inputs[i], node.inputs[i]);
  substitution.apply(body);
  body.inputs = node.inputs;
}

Node with_new_values(const Node& node) {
  Node copy = node;
  for (ValuePtr& output : copy.outputs) output = twin(output);
  for (Graph& body : copy.bodies) {
    Substitution substitution;
    for (ValuePtr& input : body.inputs) {
      const ValuePtr original = std::exchange(input, twin(input));
      substitution.set(original, input);
    }
    for (Node& inner : body.nodes) {
      const Values originals = inner.outputs;
      inner = with_new_values(inner);
      for (size_t i = 0; i < originals.size(); ++i)
        substitution.set(originals[i], inner.outputs[i]);
    }
    substitution.apply(body);
  }
  return copy;
}

}  // namespace tenon::core
