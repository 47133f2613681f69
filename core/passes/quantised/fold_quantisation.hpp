// The last pass before scheduling, for a model that is quantised.
#pragma once

#include "core/ops/builder.hpp"

namespace tenon::core {

/// Nodes that this makes quantised cannot be inferred again, so no other pass may follow.
void fold_quantisation(Graph& graph, Workspace& workspace);

/// Whether folding this node would lose weights that a kernel could take as integers.
bool dequantises_weights(const Node& node);

}  // namespace tenon::core
