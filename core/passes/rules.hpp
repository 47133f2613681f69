// The rewrites that simplify a graph. Each is a Rewriter::Rule, or makes one, and has its own file.
//
// A rewrite gives what the graph gave in every run that succeeded, up to rounding, or does nothing.
#pragma once

#include "core/passes/rewriter.hpp"

namespace tenon::core {

using Replacement = std::optional<Values>;

/// Infers the node again, and gives constants if it folds or its elements are all known.
Replacement propagate_constants(Rewriter& rewriter, Node& node);
Replacement drop_no_op(Rewriter& rewriter, Node& node);
Replacement splice_known_branch(Rewriter& rewriter, Node& node);
Replacement drop_unused_captures(Rewriter& rewriter, Node& node);
Replacement gather_as_slice(Rewriter& rewriter, Node& node);

/// These remember what they have seen, so each serves one walk.
Rewriter::Rule bypass_sequences();
Rewriter::Rule read_dimensions_at_source();
Rewriter::Rule merge_repeats();

Replacement merge_transposes(Rewriter& rewriter, Node& node);
Replacement recognise_rotary(Rewriter& rewriter, Node& node);
Replacement recognise_attention(Rewriter& rewriter, Node& node);
/// Looks through the graph first, and serves one walk of it.
Rewriter::Rule merge_projections(const Graph& graph);

Replacement unflatten_product(Rewriter& rewriter, Node& node);
Replacement scale_after_product(Rewriter& rewriter, Node& node);
Replacement fold_channel_affine(Rewriter& rewriter, Node& node);
Replacement fold_zero_pad(Rewriter& rewriter, Node& node);
Replacement fold_transpose(Rewriter& rewriter, Node& node);
Replacement recognise_norm(Rewriter& rewriter, Node& node);
Replacement recognise_gelu(Rewriter& rewriter, Node& node);

}  // namespace tenon::core
