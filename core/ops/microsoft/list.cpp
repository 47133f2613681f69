// The list of the ops in this folder, and what their lowerings share.
#include "core/ops/microsoft/list.hpp"

#include "core/ops/composite/heads.hpp"

namespace tenon::core {

void add_microsoft_ops(Ops& ops) {
  add_fused_layer_ops(ops);
  add_linear_quantised_ops(ops);
  add_multi_head_ops(ops);
  add_group_query_ops(ops);
  add_block_quantised_ops(ops);
}

Op microsoft_op(Op op, Terms (*lower)(const Lowering&)) {
  op.name = "com.microsoft::" + op.name;
  op.always_lower = true;
  op.lower = lowering(lower);
  return op;
}

void refuse_flag(const Lowering& g, std::string_view name) {
  if (g.attributes().flag(name)) unsupported("{} is not supported", name);
}

Term required_input(const Lowering& g, size_t i, std::string_view role) {
  if (!g.input(i).present()) invalid("the input {} is missing", role);
  return g.input(i);
}

void refuse_input(const Lowering& g, size_t i, std::string_view role) {
  if (g.input(i).present()) unsupported("the input {} is not supported", role);
}

Term plus_optional(const Term& x, const Term& term) {
  return term.present() ? x + term : x;
}

double attention_scale(const Lowering& g, const Term& queries) {
  const double given = g.attributes().real("scale");
  if (given != 0) return given;
  const std::optional<double> usual = default_scale(g, queries).number();
  if (!usual) unsupported("the size of a head must be known, or the scale given");
  return *usual;
}

Term heads_first(const Lowering& g, const Term& packed, int64_t heads, std::string_view role) {
  return g.transpose(split_heads(g, g.compute(packed), heads, role), {0, 2, 1, 3});
}

}  // namespace tenon::core
