// Lowers the precision of a float32 graph.
#pragma once

#include "core/ops/builder.hpp"

namespace tenon::core {

/// Runs convolutions, matrix products and attention on `dtype`, and keeps their results in it
/// through the ops that cannot outgrow its range. Masks, squares and sums stay float32, as do
/// inputs and outputs, and with float16 the products that feed a softmax.
void lower_precision(Graph& graph, Workspace& workspace, DType dtype);

/// Leaves every value float32, and lets the products round their operands as they read them. On a
/// CPU that costs less than Casts, and loses less.
void allow_rounding(Graph& graph, DType dtype);

}  // namespace tenon::core
