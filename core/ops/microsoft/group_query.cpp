// GroupQueryAttention, whose cache holds each sequence from its start, and RotaryEmbedding.
#include <utility>

#include "core/ops/composite/heads.hpp"
#include "core/ops/composite/scores.hpp"
#include "core/ops/microsoft/list.hpp"

namespace tenon::core {
namespace {

/// `x` is [batch, length, heads * size], or [batch, heads, length, size] if `heads` is 0.
struct Rotation {
  Term apply(const Lowering& g, const Term& x, int64_t heads) const {
    const Dim pairs = known_dim(g.with_rank(cosines, 2, "cos_cache"), 1);
    Attributes attributes = {{"interleaved", is_interleaved},
                             {"rotary_embedding_dim", 2 * pairs.value_or(0)}};
    if (heads != 0) attributes.set({"num_heads", heads});
    return g.op("RotaryEmbedding", {x, cosines, sines, positions}, attributes);
  }

  Term cosines;
  Term sines;
  Term positions;  // [batch or 1, length]
  bool is_interleaved;
};

Term positions_from(const Lowering& g, const Term& starts, const Term& length) {
  return g.compute(g.reshape(starts, {-1, 1}) + g.range(length));
}

Terms lower_rotary_by_position(const Lowering& g) {
  const Attributes& attributes = g.attributes();
  refuse_flag(g, "is_packed_batching");
  if (attributes.real("scale") != 1) unsupported("a scale other than 1 is not supported");
  const Term x = g.input(0, Domain::floats, "the input");
  const bool is_packed = x.facts().rank() == 3;
  const Term cosines = g.with_rank(g.input(2), 2, "cos_cache");
  const int64_t rotated = attributes.integer("rotary_embedding_dim");
  if (rotated != 0) require_shape(cosines.facts(), {Dim::unknown(), rotated / 2}, "cos_cache");
  int64_t heads = is_packed ? attributes.integer("num_heads") : 0;
  if (is_packed && rotated == 0) {
    heads = floor_div(known_dim(x, 2), max(known_dim(cosines, 1) * 2, 1)).value_or(heads);
  }
  Term positions = g.compute(g.index_input(1, "position_ids"));
  // A single number is the position of the first token.
  if (positions.facts().rank() < 2) positions = positions_from(g, positions, g.dim(x, -2));
  return {
      Rotation{cosines, g.input(3), positions, attributes.flag("interleaved")}.apply(g, x, heads)};
}

/// Where the new tokens stand. In a prompt all sequences start at 0, and shorter ones are padded.
struct Standing {
  Standing(const Lowering& g, const Term& new_count)
      : total(g.compute(g.scalar(g.index_input(6, "the total length"), "the total length"))) {
    const Term is_prompt = equal(total, new_count);
    lengths = g.compute(g.reshape(g.index_input(5, "seqlens_k"), {-1}) + 1);
    end = g.compute(select(is_prompt, total, g.reduce_all("max", lengths)));
    end_list = g.list({end});
    // The causal mask has one diagonal, so several new tokens must follow pasts of one length.
    const Term lag = select(is_prompt | equal(new_count, 1), cast(0, TENON_INT64), end - lengths);
    starts =
        g.compute(select(is_prompt, cast(0, TENON_INT64), lengths - new_count) + g.below(lag, 1));
  }

  Term total;     // the least length of the cache that results
  Term lengths;   // [batch], with the new tokens
  Term starts;    // [batch]
  Term end_list;  // made before the cache is updated, so that no stage ends between it and its use
  Term end;       // of the longest
};

Term updated_cache(const Lowering& g, const Term& past, const Term& fresh,
                   const Standing& standing) {
  return g.op("UpdateCache",
              {past.present() ? past : fresh, fresh, standing.starts, standing.total,
               Builder::scalar(fresh.dtype(), 0)},
              {{"axis", 2}});
}

/// Q, K and V as [batch, length, heads * size].
Terms packed_operands(const Lowering& g, int64_t heads, int64_t groups) {
  const Term query = g.with_rank(g.input(0, Domain::floats, "the query"), 3, "the query");
  if (g.input(1).present()) return {query, g.input(1), required_input(g, 2, "value")};
  const Term size = g.dim(query, 2) / (heads + 2 * groups);
  const Term widths = g.list({size * heads, size * groups, size * groups});
  const Values parts =
      g.builder().add_many("Split", {query.value(), widths.value()}, {{"axis", 2}}, 3);
  return {parts.begin(), parts.end()};
}

void refuse_variants(const Lowering& g) {
  if (g.attributes().integer("smooth_softmax") == 1) unsupported("smooth_softmax is not supported");
  refuse_flag(g, "qk_output");
  refuse_input(g, 11, "head_sink");
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
    if (g.attributes().string(name) != "NONE") unsupported("a quantised cache is not supported");
  }
}

Terms lower_group_query_attention(const Lowering& g) {
  refuse_variants(g);
  required_input(g, 5, "seqlens_k");
  required_input(g, 6, "total_sequence_length");
  const Attributes& attributes = g.attributes();
  const int64_t heads = count_attribute(attributes, "num_heads");
  const int64_t groups = count_attribute(attributes, "kv_num_heads");
  Terms operands = packed_operands(g, heads, groups);
  const Term new_count = g.dim(operands[0], 1);
  const Standing standing(g, new_count);
  const Term own_keys = positions_from(g, standing.starts, new_count);
  if (attributes.flag("do_rotary")) {
    const Rotation rotation{required_input(g, 7, "cos_cache"), required_input(g, 8, "sin_cache"),
                            g.input(9).present() ? g.input(9) : own_keys,
                            attributes.flag("rotary_interleaved")};
    operands[0] = rotation.apply(g, operands[0], heads);
    operands[1] = rotation.apply(g, operands[1], groups);
  }
  const Term q = heads_first(g, operands[0], heads, "the query");
  const Term past_keys = g.with_rank(g.input(3), 4, "past_key");
  const Term past_values = g.with_rank(g.input(4), 4, "past_value");
  const Term keys =
      updated_cache(g, past_keys, heads_first(g, operands[1], groups, "the key"), standing);
  const Term values =
      updated_cache(g, past_values, heads_first(g, operands[2], groups, "the value"), standing);

  const Term key_numbers = g.range(standing.end);
  Term mask = key_numbers < g.along(standing.lengths, q, 0);
  int64_t window = std::max<int64_t>(attributes.integer("local_window_size"), 0);
  // Where pasts may differ in length, each sequence has a window of its own.
  if (window > 0 && past_keys.present() && known_dim(q, 0) != 1) {
    mask = mask & (key_numbers > g.unsqueeze(own_keys, {1, 3}) - std::exchange(window, 0));
  }
  if (g.input(10).present()) {
    const Term bias = g.slice(g.with_rank(g.input(10), 4, "attention_bias"), 3, 0, standing.end);
    mask = select(mask, cast(bias, TENON_FLOAT32), hidden_score);
  }
  const Term y = g.op(
      "ScaledAttention",
      {q, g.slice(keys, 2, 0, standing.end_list), g.slice(values, 2, 0, standing.end_list), mask},
      {{"scale", attention_scale(g, q)},
       {"causal", 1},
       {"softcap", attributes.real("softcap")},
       {"window", window}});
  return {merge_heads(g, y), keys, values, {}};
}

}  // namespace

void add_group_query_ops(Ops& ops) {
  ops.push_back(microsoft_op({.name = "RotaryEmbedding",
                              .inputs = {4, 4},
                              .defaults = {{"interleaved", 0},
                                           {"is_packed_batching", 0},
                                           {"num_heads", 0},
                                           {"rotary_embedding_dim", 0},
                                           {"scale", 1.0}}},
                             lower_rotary_by_position));
  // sliding_window_cache lets a cache forget what no window reaches. This one keeps it.
  ops.push_back(microsoft_op({.name = "GroupQueryAttention",
                              .inputs = {1, 12},
                              .outputs = {1, 4},
                              .defaults = {{"do_rotary", 0},
                                           {"k_quant_type", "NONE"},
                                           {"local_window_size", -1},
                                           {"qk_output", 0},
                                           {"rotary_interleaved", 0},
                                           {"scale", 0.0},
                                           {"sliding_window_cache", 0},
                                           {"smooth_softmax", 0},
                                           {"softcap", 0.0},
                                           {"v_quant_type", "NONE"}},
                              .other_attributes = {"kv_num_heads", "num_heads"}},
                             lower_group_query_attention));
}

}  // namespace tenon::core
