// Lowers the precision of a float32 graph.
#pragma once

#include "core/graph/builder.hpp"

namespace tenon::core {

/// Runs convolutions, matrix products and attention on `dtype`, and keeps their results in it
/// through the ops that cannot outgrow its range. Masks, squares and sums stay float32, as do
/// inputs and outputs, and with float16 the products that feed a softmax.
void lower_precision(Graph& graph, Workspace& workspace, DType dtype);

}  // namespace tenon::core
