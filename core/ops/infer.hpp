// Runs ops' rules to learn what nodes make.
#pragma once

#include "core/error.hpp"
#include "core/ops/builder.hpp"
#include "core/ops/rule_context.hpp"

namespace tenon::core {

/// Sets the facts and hints of a node's outputs from those of its inputs.
void infer(Node& node, Workspace& workspace);
/// The same for each node in turn.
void infer(Graph& graph, Workspace& workspace);

/// Sets the shapes of outputs that have their dtypes already, and checks the node's epilogue.
void infer_shapes(RuleContext& context);

/// The arithmetic of one run, once infer_shapes has given every dimension.
double count_flops(RuleContext& context);

/// Throws `error` again with `culprit` at the head of its message, unless a node is there already.
[[noreturn]] void blame(std::string_view culprit, const Error& error);

/// The same for a node that a run has reached. The facts were checked when the model loaded, so
/// what goes wrong then is the inputs' doing.
[[noreturn]] void blame_inputs(const Node& node, const Error& error);

}  // namespace tenon::core
