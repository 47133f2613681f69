// Sequences of tensors: the ops' types, and as much of their shapes as a rank can say.
#include "core/ops/control/control.hpp"

namespace tenon::core {
namespace {

void require_container(const RuleContext& context, size_t i, Container container) {
  if (context.has_input(i) && context.input(i).container != container) {
    invalid("input {} must be a {}", i, container == Container::tensor ? "tensor" : "sequence");
  }
}

void require_indices(const RuleContext& context, size_t i) {
  require_container(context, i, Container::tensor);
  context.require_dtype(i, {TENON_INT64, TENON_INT32});
}

void set_sequence(RuleContext& context, DType dtype, uint32_t item_ranks) {
  context.set_facts(0,
                    {.dtype = dtype, .container = Container::sequence, .item_ranks = item_ranks});
}

void empty_rule(RuleContext& context) {
  const auto dtype = static_cast<DType>(context.attributes().integer("dtype"));
  if (sdk::byte_size(dtype) == 0) unsupported("dtype {} is not supported", dtype);
  set_sequence(context, dtype, 0);
}

void construct_rule(RuleContext& context) {
  uint32_t ranks = 0;
  for (size_t i = 0; i < context.input_count(); ++i) {
    require_container(context, i, Container::tensor);
    context.require_same_dtype({0, i});
    ranks |= possible_ranks(context.input(i));
  }
  set_sequence(context, context.dtype(0), ranks);
}

void insert_rule(RuleContext& context) {
  require_container(context, 0, Container::sequence);
  require_container(context, 1, Container::tensor);
  require_indices(context, 2);
  context.require_same_dtype({0, 1});
  set_sequence(context, context.dtype(0),
               context.input(0).item_ranks | possible_ranks(context.input(1)));
}

void erase_rule(RuleContext& context) {
  require_container(context, 0, Container::sequence);
  require_indices(context, 1);
  context.set_facts(0, context.input(0));
}

void at_rule(RuleContext& context) {
  require_container(context, 0, Container::sequence);
  require_indices(context, 1);
  if (const auto rank = item_rank(context.input(0))) context.set_rank(0, *rank);
}

void length_rule(RuleContext& context) {
  require_container(context, 0, Container::sequence);
  context.set_facts(0, Facts::of(TENON_INT64, {}));
}

void split_rule(RuleContext& context) {
  require_container(context, 0, Container::tensor);
  require_indices(context, 1);
  const Facts& whole = context.input(0);
  const bool drops_axis = !context.has_input(1) && !context.attributes().flag("keepdims");
  set_sequence(context, whole.dtype, possible_ranks(whole) >> (drops_axis ? 1 : 0));
}

void concat_rule(RuleContext& context) {
  require_container(context, 0, Container::sequence);
  context.attributes().integer("axis");
  const size_t added = context.attributes().flag("new_axis") ? 1 : 0;
  if (const auto rank = item_rank(context.input(0))) context.set_rank(0, *rank + added);
}

}  // namespace

void add_sequence_ops(Ops& ops) {
  // Each rule needs no shape, so it is all done as the rule for types.
  const auto add = [&](const char* name, Arity inputs, void (*rule)(RuleContext&),
                       Attributes defaults = {}) {
    ops.push_back({.name = name,
                   .inputs = inputs,
                   .defaults = std::move(defaults),
                   .run_by_core = true,
                   .types = rule,
                   .shapes = [](RuleContext&) {}});
  };
  add("SequenceEmpty", {0, 0}, empty_rule, {{"dtype", int{TENON_FLOAT32}}});
  add("SequenceConstruct", {1, Arity::many}, construct_rule);
  add("SequenceInsert", {2, 3}, insert_rule);
  add("SequenceErase", {1, 2}, erase_rule);
  add("SequenceAt", {2, 2}, at_rule);
  add("SequenceLength", {1, 1}, length_rule);
  add("SplitToSequence", {1, 2}, split_rule, {{"axis", 0}, {"keepdims", 1}});
  add("ConcatFromSequence", {1, 1}, concat_rule, {{"new_axis", 0}});
  ops.back().other_attributes = {"axis"};
}

}  // namespace tenon::core
