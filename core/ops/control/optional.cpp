// Optional values. Where an op is given a plain tensor or sequence, its answer is known at once.
#include "core/ops/control/control.hpp"

namespace tenon::core {
namespace {

bool is_optional(const Facts& facts) {
  return facts.container == Container::optional_tensor ||
         facts.container == Container::optional_sequence;
}

void wrap_rule(RuleContext& context) {
  Facts result{.item_ranks = 0};
  bool is_sequence = context.attributes().flag("sequence");
  if (context.has_input(0)) {
    const Facts& content = context.input(0);
    if (is_optional(content)) invalid("an optional cannot hold another");
    is_sequence = content.container == Container::sequence;
    result = {.dtype = content.dtype,
              .item_ranks = is_sequence ? content.item_ranks : possible_ranks(content)};
  } else {
    result.dtype = static_cast<DType>(context.attributes().integer("dtype"));
    if (sdk::byte_size(result.dtype) == 0) unsupported("dtype {} is not supported", result.dtype);
  }
  result.container = is_sequence ? Container::optional_sequence : Container::optional_tensor;
  context.set_facts(0, result);
}

void require_optional(const RuleContext& context) {
  if (!is_optional(context.input(0))) invalid("input 0 must be an optional");
}

void presence_rule(RuleContext& context) {
  require_optional(context);
  context.set_facts(0, Facts::of(TENON_BOOL, {}));
}

void unwrap_rule(RuleContext& context) {
  require_optional(context);
  const Facts& optional = context.input(0);
  if (optional.container == Container::optional_sequence) {
    context.set_facts(0, {.dtype = optional.dtype,
                          .container = Container::sequence,
                          .item_ranks = optional.item_ranks});
  } else if (const auto rank = item_rank(optional)) {
    context.set_rank(0, *rank);
  }
}

Values lower_get(Builder& builder, const Node& node) {
  if (!is_optional(node.inputs[0]->facts)) return node.inputs;
  return {builder.add("Unwrap", node.inputs)};
}

Values lower_has(Builder& builder, const Node& node) {
  if (node.input(0) && is_optional(node.inputs[0]->facts)) {
    return {builder.add("IsPresent", node.inputs)};
  }
  return {Builder::scalar(TENON_BOOL, node.input(0) ? 1 : 0)};
}

}  // namespace

void add_optional_ops(Ops& ops) {
  const auto no_shapes = [](RuleContext&) {};
  ops.push_back({.name = "Optional",
                 .inputs = {0, 1},
                 .defaults = {{"sequence", 0}},
                 .other_attributes = {"dtype"},
                 .run_by_core = true,
                 .types = wrap_rule,
                 .shapes = no_shapes});
  ops.push_back({.name = "Unwrap", .run_by_core = true, .types = unwrap_rule, .shapes = no_shapes});
  ops.push_back(
      {.name = "IsPresent", .run_by_core = true, .types = presence_rule, .shapes = no_shapes});
  ops.push_back({.name = "OptionalGetElement", .always_lower = true, .lower = lower_get});
  ops.push_back(
      {.name = "OptionalHasElement", .inputs = {0, 1}, .always_lower = true, .lower = lower_has});
}

}  // namespace tenon::core
