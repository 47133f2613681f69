// Finds the nodes that run when a plan is made.
//
// This is a matter of speed alone. A shape that turns out to depend on a node that is not marked
// merely ends a stage, and so does a marked node whose input turns out to come from data.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/ops/op.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

/// What a value is computed from, in rising order of how early it can be known.
enum class Source : uint8_t {
  data,
  small_inputs,  // and shapes: those inputs would join the plan's key
  shapes         // and constants
};

/// Calls `link(outer, inner)` for each value that a branch of an If takes over from outside.
template <class Link>
void for_captures(const Node& node, const Graph& branch, Link link) {
  for (size_t i = 0; i < branch.inputs.size(); ++i) link(node.inputs[i + 1], branch.inputs[i]);
}

class Marker {
 public:
  explicit Marker(const Tiers& tiers) : tiers_(&tiers) {}

  /// For the model's graph or a loop's body. Branches are planned with the graph that holds them.
  void mark_program(Graph& graph) {
    for (const ValuePtr& input : graph.inputs) {
      if (!sdk::is_float(input->dtype()) && input->facts.is_small()) {
        sources_[input.get()] = Source::small_inputs;
      }
    }
    trace_sources(graph);
    trace_needs(graph);
    mark(graph);
  }

 private:
  Source source(const ValuePtr& value) const {
    if (!value || value->constant()) return Source::shapes;
    const auto found = sources_.find(value.get());
    return found == sources_.end() ? Source::data : found->second;
  }

  Source source(const Node& node) const {
    if (node.op->reads_only_shapes) return Source::shapes;
    if (node.op->run_by_core || node.op->random || node.op->data_dependent) return Source::data;
    Source least = Source::shapes;
    for (const ValuePtr& input : node.inputs) least = std::min(least, source(input));
    return least;
  }

  void trace_sources(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      for (const ValuePtr& output : node.outputs) sources_[output.get()] = source(node);
      if (!node.is("If")) continue;
      for (const Graph& branch : node.bodies) {
        for_captures(node, branch, [&](const ValuePtr& outer, const ValuePtr& inner) {
          sources_[inner.get()] = source(outer);
        });
        trace_sources(branch);
      }
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        sources_[node.outputs[i].get()] =
            std::min({source(node.inputs[0]), source(node.bodies[0].outputs[i]),
                      source(node.bodies[1].outputs[i])});
      }
    }
  }

  bool is_needed(const ValuePtr& value) const {
    return value && needed_.contains(value.get()) && source(value) != Source::data;
  }

  bool is_needed(const Node& node) const {
    return std::any_of(node.outputs.begin(), node.outputs.end(),
                       [&](const ValuePtr& output) { return is_needed(output); });
  }

  void trace_needs(const Graph& graph) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const bool passes_on = is_needed(*node) && !node->op->reads_only_shapes && !node->is("If");
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (passes_on || is_shaping_input(*node, i)) needed_.insert(node->inputs[i].get());
      }
      if (!node->is("If")) continue;
      for (const Graph& branch : node->bodies) {
        for (size_t i = 0; i < node->outputs.size(); ++i) {
          if (is_needed(node->outputs[i])) needed_.insert(branch.outputs[i].get());
        }
        trace_needs(branch);
        for_captures(*node, branch, [&](const ValuePtr& outer, const ValuePtr& inner) {
          if (is_needed(inner)) needed_.insert(outer.get());
        });
      }
    }
  }

  /// A plan keeps its results, so one that no shape needs is made early only if it is small.
  bool is_worth_keeping(const Node& node) const {
    const auto is_small = [](const ValuePtr& value) { return !value || value->facts.is_small(); };
    const auto is_early = [&](const ValuePtr& value) {
      return !value || value->constant() || early_.contains(value.get());
    };
    return source(node) == Source::shapes &&
           std::all_of(node.outputs.begin(), node.outputs.end(), is_small) &&
           std::all_of(node.inputs.begin(), node.inputs.end(), is_early);
  }

  void mark(Graph& graph) {
    for (Node& node : graph.nodes) {
      for (Graph& body : node.bodies) {
        if (node.is("Subgraph")) continue;
        if (!node.is("If")) {
          Marker(*tiers_).mark_program(body);
          continue;
        }
        for_captures(node, body, [&](const ValuePtr& outer, const ValuePtr& inner) {
          if (early_.contains(outer.get())) early_.insert(inner.get());
        });
        mark(body);
      }
      const bool has_kernel = node.assignment->way != Assignment::Way::core;
      if (has_kernel && (is_needed(node) || is_worth_keeping(node))) move_to_resize(node);
      if (!node.assignment->at_resize) continue;
      for (const ValuePtr& output : node.outputs) early_.insert(output.get());
    }
  }

  void move_to_resize(Node& node) const {
    const std::optional<size_t> tier = tiers_->last_resort();
    if (!tier) return;
    Assignment assignment = tiers_->claim(node, *tier);
    if (assignment.choices.empty()) {
      if (node.assignment->way != Assignment::Way::part) return;
      assignment = *node.assignment;  // to be given back, and lowered
    }
    assignment.at_resize = true;
    node.assignment = std::make_shared<const Assignment>(std::move(assignment));
  }

  const Tiers* tiers_;
  std::unordered_map<const Value*, Source> sources_;
  std::unordered_set<const Value*> needed_;  // by a shape or a branch
  std::unordered_set<const Value*> early_;
};

}  // namespace

void mark_shape_steps(Graph& graph, const Tiers& tiers) {
  Marker(tiers).mark_program(graph);
}

}  // namespace tenon::core
