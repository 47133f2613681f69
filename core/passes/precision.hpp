// Lowers the precision of a float32 graph.
#pragma once

#include "core/graph/builder.hpp"

namespace tenon::core {

/// Puts Casts around the ops that are bound by arithmetic, so that they read and write `dtype`.
/// Masks, norms and sums stay float32, where large values are safe.
void lower_precision(Graph& graph, Workspace& workspace, DType dtype);

}  // namespace tenon::core
