// Attention, which makes its own queries, keys and values, and MultiHeadAttention, which is given
// them.
#include "core/ops/composite/heads.hpp"
#include "core/ops/microsoft/list.hpp"

namespace tenon::core {
namespace {

/// Whether each key is real, ready to broadcast to [batch, heads, queries, keys].
Term real_keys(const Lowering& g, const Term& mask, const Term& q, const Term& key_count) {
  require_domain(mask.dtype(), Domain::integers, "the mask");
  const size_t rank = mask.facts().rank();
  // One column stands for all the keys. ONNX's Attention would take it for the first alone.
  if (rank == 2) return g.unsqueeze(g.expand(mask, {1, key_count}), {1, 2}) > 0;
  if (rank == 3) return g.unsqueeze(mask, {1}) > 0;
  if (rank != 1) unsupported("a mask of rank {} is not supported", rank);
  // The end of each sequence and, if the list is twice as long as the batch, its start.
  const Term batch = g.compute(g.dim(q, 0));
  const Term ends = g.along(g.slice(mask, 0, 0, batch), q, 0);
  const Term starts = select(equal(g.dim(mask, 0), batch * 2), g.slice(mask, 0, -batch), 0);
  const Term keys = g.range(key_count);
  return (keys < ends) & (keys >= g.along(starts, q, 0));
}

/// What is added to the scores. It is absent if both the mask of keys and the bias are.
Term score_summand(const Lowering& g, const Term& key_mask, const Term& bias, const Term& q,
                   const Term& key_count) {
  const Term wide = bias.present() ? cast(g.with_rank(bias, 4, "the bias"), TENON_FLOAT32) : bias;
  if (!key_mask.present()) return g.compute(wide);
  const Term is_real = real_keys(g, key_mask, q, key_count);
  const double hidden = g.attributes().real("mask_filter_value");
  return g.compute(plus_optional(select(is_real, cast(0, TENON_FLOAT32), hidden), wide));
}

Terms lower_projecting_attention(const Lowering& g) {
  refuse_flag(g, "do_rotary");
  refuse_flag(g, "past_present_share_buffer");
  refuse_input(g, 6, "past_sequence_length");
  const int64_t heads = count_attribute(g.attributes(), "num_heads");
  const Term x = g.with_rank(g.input(0, Domain::floats, "the input"), 3, "the input");
  const Term weights = g.with_rank(g.input(1), 2, "the weight");
  const Term packed = g.compute(plus_optional(g.matmul(x, weights), g.input(2)));
  Dims widths = g.attributes().integers("qkv_hidden_sizes");
  if (widths.empty()) widths.assign(3, known_dim(weights, 1).value() / 3);
  const Values parts =
      g.builder().add_many("Split", {packed.value(), Builder::integers(widths)}, {{"axis", 2}}, 3);
  const Term past = g.with_shape(
      g.input(4), {2, Dim::unknown(), heads, Dim::unknown(), Dim::unknown()}, "the past");
  const Term q = heads_first(g, parts[0], heads, "Q");
  Term keys = heads_first(g, parts[1], heads, "K");
  Term values = heads_first(g, parts[2], heads, "V");
  Term present = past.present() || g.node().has_output(1) ? g.stack({keys, values}, 0) : Term();
  if (past.present()) {
    // Joined as one, the two can be a cache that grows in place.
    present = g.concat({past, present}, 3);
    keys = g.at(present, 0, 0);
    values = g.at(present, 0, 1);
  }
  const Term mask = score_summand(g, g.input(3), g.input(5), q, g.dim(keys, 2));
  const Term y =
      g.op("ScaledAttention", {q, keys, values, mask},
           {{"scale", attention_scale(g, q)}, {"causal", g.attributes().flag("unidirectional")}});
  return {merge_heads(g, y), present};
}

/// Q, K and V as [batch, heads, length, size], from any of the ways in which they may be given.
Terms separate_operands(const Lowering& g, int64_t heads) {
  const Term query = g.input(0, Domain::floats, "the query");
  const auto unpacked = [&](const Term& packed, int64_t i) {
    refuse_input(g, 3, "bias, beside packed operands,");
    return g.transpose(g.at(g.with_rank(packed, 5, "a packed operand"), 3, i), {0, 2, 1, 3});
  };
  if (!g.input(1).present()) return {unpacked(query, 0), unpacked(query, 1), unpacked(query, 2)};

  const auto projected = [&](size_t i, std::string_view role) {
    const Term x = g.with_rank(g.input(i), 3, role);
    if (!g.input(3).present()) return heads_first(g, x, heads, role);
    const Term start = g.dim(query, -1) * i;
    // As an Add, it is part of a projection that can be merged with the others.
    const Term biased = g.op("Add", {x, g.slice(g.input(3), 0, start, start + g.dim(x, 2))});
    return heads_first(g, biased, heads, role);
  };
  const Term q = projected(0, "the query");
  if (!g.input(2).present()) return {q, unpacked(g.input(1), 0), unpacked(g.input(1), 1)};
  // Keys and values that are already by head have had their bias.
  if (g.input(1).facts().rank() == 4) return {q, g.input(1), g.input(2)};
  return {q, projected(1, "the key"), projected(2, "the value")};
}

Terms lower_multi_head_attention(const Lowering& g) {
  refuse_input(g, 8, "past_sequence_length");
  refuse_input(g, 9, "cache_indirection");
  const Terms operands = separate_operands(g, count_attribute(g.attributes(), "num_heads"));
  const Term& q = operands[0];
  const Term past_count = g.input(6).present() ? g.dim(g.input(6), 2) : Term();
  const Term mask =
      score_summand(g, g.input(4), g.input(5), q, plus_optional(g.dim(operands[1], 2), past_count));
  Values inputs;
  for (const Term& input : {q, operands[1], operands[2], mask, g.input(6), g.input(7)}) {
    inputs.push_back(g.compute(input).value());
  }
  const Values made = g.builder().add_many(
      "Attention", inputs,
      {{"scale", attention_scale(g, q)}, {"is_causal", g.attributes().flag("unidirectional")}}, 3);
  return {merge_heads(g, g.transpose(made[0], {0, 2, 1, 3})), made[1], made[2], {}};
}

}  // namespace

void add_multi_head_ops(Ops& ops) {
  const Attributes shared = {
      {"mask_filter_value", -10000.0}, {"scale", 0.0}, {"unidirectional", 0}};
  Attributes projecting = shared;
  projecting.set({"do_rotary", 0});
  projecting.set({"past_present_share_buffer", 0});
  ops.push_back(
      microsoft_op({.name = "Attention",
                    .inputs = {2, 7},
                    .outputs = {1, 2},
                    .defaults = projecting,
                    .other_attributes = {"num_heads", "qkv_hidden_sizes", "rotary_embedding_dim"}},
                   lower_projecting_attention));
  ops.push_back(microsoft_op({.name = "MultiHeadAttention",
                              .inputs = {1, 10},
                              .outputs = {1, 4},
                              .defaults = shared,
                              .other_attributes = {"num_heads"}},
                             lower_multi_head_attention));
}

}  // namespace tenon::core
