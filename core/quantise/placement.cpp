// One walk finds the nodes that could be given integers, and one backwards those worth it.
#include "core/quantise/placement.hpp"

#include <algorithm>

#include "core/ops/op.hpp"
#include "core/passes/rewriter.hpp"

namespace tenon::core::quantise {
namespace {

bool rearranges(const Node& node) {
  return is_one_of(node, {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"});
}

bool only_picks_elements(const Node& node) {
  return rearranges(node) || is_one_of(node, {"Pad", "Slice"}) ||
         (node.is("Pool") && node.attributes.string("kind") == "max") ||
         (node.is("Resize") && node.attributes.string("mode") == "nearest");
}

/// The inputs that could be rounded, as against weights, bounds and sizes.
Values activations_of(const Node& node) {
  const bool has_many = is_one_of(node, {"Add", "Concat"});
  Values values(node.inputs.begin(), has_many ? node.inputs.end() : node.inputs.begin() + 1);
  std::erase_if(values, [](const ValuePtr& value) { return value->constant() != nullptr; });
  return values;
}

class Placer {
 public:
  Placer(const Graph& graph, std::span<const Layer> layers)
      : graph_(&graph), readers_(readers_in(graph)) {
    for (const Layer& layer : layers) {
      if (layer.is_kept || !layer.takes_integers()) continue;
      const ValuePtr& result = layer.node->outputs[0];
      placement_.integer_nodes.insert(result);
      if (layer.kind == Layer::Kind::product) products_.insert(result);
      available_.insert({layer.node->inputs[0], result});
    }
  }

  Placement place() && {
    std::vector<const Node*> candidates;
    for (const Node& node : graph_->nodes) {
      if (!could_take_integers(node)) continue;
      candidates.push_back(&node);
      available_.insert(node.outputs[0]);
    }
    std::reverse(candidates.begin(), candidates.end());
    for (const Node* node : candidates) {
      if (is_read_as_integers(node->outputs[0])) placement_.integer_nodes.insert(node->outputs[0]);
    }
    for (const Node& node : graph_->nodes) {
      if (placement_.integer_nodes.contains(node.outputs[0])) round_inputs(node);
    }
    return std::move(placement_);
  }

 private:
  bool adds_bias(const Node& node) const {
    if (!node.is("Add")) return false;
    const Values terms = activations_of(node);
    return terms.size() == 1 && products_.contains(terms[0]);
  }

  bool has_integer_form(const Node& node) const {
    if (node.is("Add")) return activations_of(node).size() == 2 || adds_bias(node);
    if (node.is("Reduce")) return node.attributes.string("kind") == "mean";
    if (node.is("Pool")) return node.attributes.string("kind") != "lp";
    if (node.is("Pad")) return !node.input(2);
    return only_picks_elements(node) || is_one_of(node, {"Relu", "Clip", "Concat", "Resize"});
  }

  bool could_take_integers(const Node& node) const {
    if (node.outputs.size() != 1 || !has_integer_form(node)) return false;
    const Values inputs = activations_of(node);
    const auto is_available = [&](const ValuePtr& value) { return available_.contains(value); };
    return !inputs.empty() && std::ranges::all_of(inputs, is_available);
  }

  bool is_read_as_integers(const ValuePtr& value) {
    return std::ranges::all_of(readers_[value], [&](const Node* reader) {
      return reader != nullptr && (reader->op->reads_only_shapes ||
                                   placement_.integer_nodes.contains(reader->outputs[0]));
    });
  }

  /// Whether a load moves the rounding of the node's result to before it.
  bool needs_no_rounding(const Node& node, const ValuePtr& input) {
    return readers_[input].size() == 1 &&
           (rearranges(node) || adds_bias(node) || is_one_of(node, {"Relu", "Clip", "Concat"}));
  }

  void round_inputs(const Node& node) {
    for (const ValuePtr& input : activations_of(node)) {
      if (!needs_no_rounding(node, input)) {
        placement_.range_sources[input] = origins_.try_emplace(input, input).first->second;
      }
      if (only_picks_elements(node) && origins_.contains(input)) {
        origins_.emplace(node.outputs[0], origins_.at(input));
      }
    }
  }

  const Graph* graph_;
  Readers readers_;
  std::unordered_set<ValuePtr> products_;
  std::unordered_set<ValuePtr> available_;          // as integers, with no further pass over floats
  std::unordered_map<ValuePtr, ValuePtr> origins_;  // the rounded value that each was picked from
  Placement placement_;
};

}  // namespace

Readers readers_in(const Graph& graph) {
  Readers readers;
  for (const Node& node : graph.nodes) {
    for (const ValuePtr& input : node.inputs) readers[input].push_back(&node);
  }
  for (const ValuePtr& output : graph.outputs) readers[output].push_back(nullptr);
  return readers;
}

Placement place_conversions(const Graph& graph, std::span<const Layer> layers) {
  return Placer(graph, layers).place();
}

void trim_terms_before_relu(const Graph& graph, const Placement& placement, Ranges& ranges) {
  Readers readers = readers_in(graph);
  const auto is_relu = [](const Node* node) { return node != nullptr && node->is("Relu"); };
  for (const Node& node : graph.nodes) {
    if (!node.is("Add") || !std::ranges::all_of(readers[node.outputs[0]], is_relu)) continue;
    for (const size_t i : {0, 1}) {
      const auto term = ranges.find(node.inputs[i]);
      const auto other = placement.range_sources.find(node.inputs[1 - i]);
      if (term == ranges.end() || other == placement.range_sources.end() ||
          readers[node.inputs[i]].size() != 1) {
        continue;
      }
      term->second.low = std::max(term->second.low, -ranges.at(other->second).high);
    }
  }
}

}  // namespace tenon::core::quantise
