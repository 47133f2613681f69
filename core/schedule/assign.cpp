// Gives each node to a tier of backends, lowering or widening it until somebody takes it.
#include <tenon/sdk/once.hpp>

#include <algorithm>

#include "core/graph/bodies.hpp"
#include "core/limits/limits.hpp"
#include "core/passes/rewriter.hpp"
#include "core/registry/plugin.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

/// Nodes that stand for another, and the values that stand for its outputs.
struct Expansion {
  Graph graph;
  Values results;
};

bool needs_no_kernel(const Node& node) {
  return node.op->run_by_core || node.op->reads_only_shapes;
}

/// A step that reads nothing, and gives a run the misfit's error.
Node as_failure(const Node& node) {
  const Op& failure = sdk::made_once([] { return Op{.name = "Misfit", .run_by_core = true}; });
  return {.op = &failure,
          .name = node.name,
          .sources = node.sources,
          .outputs = node.outputs,
          .misfit = node.misfit};
}

/// A shape rule waits for every rank, but kernels read attributes and pack weights before that. So
/// where one rank is unknown, this asks whether the rule would pass with any.
bool may_fit(const Node& node) {
  Facts guess;
  std::vector<const Facts*> inputs;
  for (const ValuePtr& input : node.inputs) {
    inputs.push_back(!input ? nullptr : input->facts.ranked ? &input->facts : &guess);
    if (inputs.back() == &guess) guess.dtype = input->dtype();
  }
  if (!node.op->shapes || std::ranges::count(inputs, &guess) != 1) return true;
  Broadcaster broadcaster;
  for (guess.ranked = true; guess.rank() <= TENON_MAX_RANK; guess.shape.push_back(Dim::unknown())) {
    std::vector<Facts> outputs(node.outputs.size(), Facts{.dtype = node.outputs[0]->dtype()});
    RuleContext context(node, inputs, outputs, Phase::facts, broadcaster);
    try {
      node.op->shapes(context);
      return true;
    } catch (const Error& error) {
      if (error.status() == TENON_ERROR_OUT_OF_MEMORY) throw;
    }
  }
  return false;
}

bool is_half(const ValuePtr& value) {
  return value && (value->dtype() == TENON_FLOAT16 || value->dtype() == TENON_BFLOAT16);
}

/// Elementwise and Raster take every dtype as it is.
bool can_widen(const Node& node) {
  return !node.op->regions && !node.is("Elementwise") && is_half(node.input(0));
}

/// The node as it would be with float32 for its 16-bit floats; only for asking about.
Node widened_likeness(Node node) {
  for (Values* operands : {&node.inputs, &node.outputs}) {
    for (ValuePtr& value : *operands) {
      if (!is_half(value)) continue;
      value = std::make_shared<Value>(*value);
      value->facts.dtype = value->hint.dtype = TENON_FLOAT32;
      if (!value->constant()) continue;
      const double zero = 0;
      value->facts.constant =
          Tensor::of_reals(TENON_FLOAT32, value->constant()->dims(), {&zero, 1});
    }
  }
  return node;
}

class Assigner {
 public:
  Assigner(Workspace& workspace, const Tiers& tiers) : workspace_(&workspace), tiers_(&tiers) {}

  void assign(Graph& graph) {
    Target target;
    for (Node& node : graph.nodes) {
      const std::shared_ptr<const Assignment> earlier = std::move(node.assignment);
      if (!earlier || !earlier->has_kernel()) {
        place(std::move(node), earlier ? earlier->refusals : Refusals(), target);
        continue;
      }
      target.substitution.apply(node.inputs);
      rebind_parts(node);
      keep(std::move(node), *earlier, target);
    }
    graph.nodes = std::move(target.nodes);
    target.substitution.apply(graph.outputs);
    drop_dead_nodes(graph);
  }

  const std::string& failures() const { return failures_; }

 private:
  struct Target {
    std::vector<Node> nodes;
    Substitution substitution;
  };

  void place(Node node, Refusals refusals, Target& target) {
    target.substitution.apply(node.inputs);
    if (node.misfit) node = as_failure(node);
    if (needs_no_kernel(node)) {
      for (Graph& body : node.bodies) {
        const InBody nested(*workspace_);
        assign(body);
      }
      return keep(std::move(node), {.at_resize = node.op->reads_only_shapes}, target);
    }
    // The last resort does nothing before a plan, whose rule will say what is wrong.
    const size_t first = node.op->custom || may_fit(node) ? 0 : tiers_->last_resort().value_or(0);
    for (size_t tier = first; tier < tiers_->size(); ++tier) {
      Assignment assignment = claim(node, tier, refusals);
      add_refusals(refusals, assignment.refusals);
      if (!assignment.choices.empty()) {
        assignment.refusals = std::move(refusals);
        return keep(std::move(node), std::move(assignment), target);
      }
      if (auto expansion = expand_for(node, tier, refusals)) {
        return replace(node, std::move(*expansion), refusals, target);
      }
      note_absences(node, tier, assignment.refusals, refusals);
    }
    failures_ += "\n  " + node.describe();
    for (const Refusal& refusal : refusals) {
      failures_ += fmt::format("; {}: {}", refusal.backend, refusal.reason);
    }
  }

  /// As a part of a partition, and failing that alone.
  Assignment claim(const Node& node, size_t tier, const Refusals& earlier) const {
    Assignment part = tiers_->ask_as_part(node, tier, earlier);
    if (part.has_kernel()) return part;
    Assignment alone = tiers_->claim(node, tier);
    add_refusals(alone.refusals, part.refusals);
    return alone;
  }

  void keep(Node&& node, Assignment assignment, Target& target) {
    check_nodes(++kept_count_);
    node.assignment = std::make_shared<const Assignment>(std::move(assignment));
    target.nodes.push_back(std::move(node));
  }

  void replace(const Node& node, Expansion expansion, const Refusals& refusals, Target& target) {
    for (Node& part : expansion.graph.nodes) place(std::move(part), refusals, target);
    target.substitution.apply(expansion.results);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValuePtr& output = node.outputs[i];
      if (!output) continue;
      // Later nodes were inferred from the op's own rule, whose symbols fusion will compare.
      const ValuePtr& result = expansion.results[i];
      if (output->facts.ranked && !result->facts.is_static() && result->name == output->name) {
        result->facts.ranked = true;
        result->facts.shape = output->facts.shape;
        result->hint.shape = output->hint.shape;
      }
      target.substitution.set(output, result);
    }
  }

  /// What the tier would run in place of a node that it does not claim.
  std::optional<Expansion> expand_for(const Node& node, size_t tier, const Refusals& earlier) {
    if (can_widen(node) && tiers_->has_creator(tier, node.op->name) &&
        !tiers_->ask(widened_likeness(node), tier).choices.empty()) {
      return widen(node);
    }
    if (!node.has_lowering()) return std::nullopt;
    // If no later tier wants the op by name, it is lowered whoever takes the parts.
    bool is_contested = false;
    for (size_t later = tier + 1; later < tiers_->size(); ++later) {
      is_contested = is_contested || tiers_->has_creator(later, node.op->name) ||
                     tiers_->takes_partitions(later);
    }
    Expansion expansion = lower(node);
    if (is_contested && !covers(expansion.graph, tier, earlier)) return std::nullopt;
    return expansion;
  }

  Expansion lower(const Node& node) {
    Expansion expansion;
    expansion.results = Builder(expansion.graph, *workspace_).lower(node);
    return expansion;
  }

  Expansion widen(const Node& node) {
    Expansion expansion;
    Builder builder(expansion.graph, *workspace_);
    builder.set_origin(node.name, node.sources);
    Node wide = node;
    for (ValuePtr& input : wide.inputs) {
      if (is_half(input)) input = builder.add("Cast", {input}, {{"to", int{TENON_FLOAT32}}});
    }
    for (ValuePtr& output : wide.outputs) output = output ? std::make_shared<Value>() : nullptr;
    expansion.results = builder.add(std::move(wide));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i]) continue;
      ValuePtr& result = expansion.results[i];
      if (result->dtype() != node.outputs[i]->dtype()) {
        result = builder.add("Cast", {result}, {{"to", node.outputs[i]->dtype()}});
      }
      result->name = node.outputs[i]->name;
    }
    return expansion;
  }

  /// Whether the tier takes every node, shape arithmetic aside.
  bool covers(const Graph& graph, size_t tier, const Refusals& earlier) {
    return std::all_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
      if (needs_no_kernel(node) || node.misfit) {
        return std::all_of(node.bodies.begin(), node.bodies.end(),
                           [&](const Graph& body) { return covers(body, tier, earlier); });
      }
      const Facts& result = node.outputs[0]->facts;
      if (result.dtype == TENON_INT64 && result.is_small()) return true;
      if (claim(node, tier, earlier).has_kernel()) return true;
      return node.has_lowering() && covers(lower(node).graph, tier, earlier);
    });
  }

  /// Records the backends of a tier that were passed over without a word.
  void note_absences(const Node& node, size_t tier, const Refusals& stated, Refusals& all) const {
    for (const Backend* backend : (*tiers_)[tier]) {
      const auto by_it = [&](const Refusal& refusal) { return refusal.backend == backend->name; };
      if (std::any_of(stated.begin(), stated.end(), by_it)) continue;
      const std::string reason =
          fmt::format("it has no kernel for {} in {}", node.op->regions ? "Raster" : node.op->name,
                      dtype_name(node.outputs[0]->dtype()));
      add_refusals(all, {{backend->name, reason}});
    }
  }

  Workspace* workspace_;
  const Tiers* tiers_;
  std::string failures_;
  size_t kept_count_ = 0;
};

}  // namespace

void assign_backends(Graph& graph, Workspace& workspace, const Tiers& tiers) {
  drop_dead_nodes(graph);
  Assigner assigner(workspace, tiers);
  assigner.assign(graph);
  if (!assigner.failures().empty()) unsupported("no backend runs these:{}", assigner.failures());
}

}  // namespace tenon::core
