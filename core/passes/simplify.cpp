// The order of the simplifying passes.
#include "core/passes/simplify.hpp"

#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// Offers each node to the rules in turn, until one replaces it.
Rewriter::Rule first_of(std::vector<Rewriter::Rule> rules) {
  return [rules = std::move(rules)](Rewriter& rewriter, Node& node) -> Replacement {
    for (const Rewriter::Rule& rule : rules) {
      if (Replacement replacement = rule(rewriter, node)) return replacement;
    }
    return std::nullopt;
  };
}

/// One walk carries knowledge from the first node to the last. It does not look into the nodes of
/// a branch that it splices in, or again into bodies whose inputs it has learnt more about, so
/// only a graph with bodies is walked again, and that a bounded number of times.
void propagate(Graph& graph, Workspace& workspace) {
  constexpr int most_walks = 6;
  for (int walk = 0; walk < most_walks; ++walk) {
    bool has_bodies = false;
    const auto note_bodies = [&](Rewriter&, Node& node) -> Replacement {
      has_bodies = has_bodies || !node.bodies.empty();
      return std::nullopt;
    };
    const bool changed =
        Rewriter::apply(graph, workspace,
                        first_of({note_bodies, splice_known_branch, propagate_constants, drop_no_op,
                                  bypass_sequences(), gather_as_slice, merge_repeats()}));
    if (!changed || !has_bodies) return;
  }
}

}  // namespace

void simplify(Graph& graph, Workspace& workspace) {
  drop_dead_nodes(graph);
  propagate(graph, workspace);
  Rewriter::apply(graph, workspace, read_dimensions_at_source());
  Rewriter::apply(graph, workspace,
                  first_of({recognise_rotary, recognise_attention, merge_transposes}));
  Rewriter::apply(graph, workspace, first_of({drop_unused_captures, merge_repeats()}));
  Rewriter::apply(graph, workspace, first_of({unflatten_product, scale_after_product}));
  Rewriter::apply(graph, workspace, merge_projections(graph));
  Rewriter::apply(graph, workspace,
                  first_of({recognise_gelu, recognise_norm, fold_channel_affine, fold_zero_pad,
                            fold_transpose}));
}

}  // namespace tenon::core
