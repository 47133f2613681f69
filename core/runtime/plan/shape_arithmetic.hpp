// Runs the small steps that shapes depend on, while a plan is made.
#pragma once

#include "core/ops/rule_context.hpp"
#include "core/runtime/prepare/program.hpp"

namespace tenon::core {

/// The step's outputs; null for an omitted one. The context has their shapes, and has the elements
/// of every input whose elements the step reads.
std::vector<TensorPtr> compute_now(const Step& step, RuleContext& context);

}  // namespace tenon::core
