// ONNX's Attention.
#include "core/ops/composite/heads.hpp"
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/scores.hpp"

namespace tenon::core {
namespace {

/// Q, K or V as [batch, heads, length, size].
Term by_head(const Lowering& g, const Term& x, std::string_view attribute, std::string_view role) {
  if (!is_packed(g, "q_num_heads")) return g.with_rank(x, 4, role);
  const int64_t heads = count_attribute(g.attributes(), attribute);
  return g.transpose(split_heads(g, x, heads, role), {0, 2, 1, 3});
}

Term after_past(const Lowering& g, const Term& past, const Term& x, std::string_view role) {
  if (!past.present()) return x;
  Shape shape = x.facts().shape;
  shape[2] = Dim::unknown();
  require_shape(past.facts(), shape, role);
  return g.concat({g.with_rank(past, 4, role), x}, 2);
}

/// Q, and all the keys and values, as [batch, heads, length, size].
struct Heads {
  Term q;
  Term keys;
  Term values;
};

Heads checked_heads(const Lowering& g) {
  const Term q = by_head(g, g.input(0, Domain::floats, "Q"), "q_num_heads", "Q");
  const Term k = by_head(g, g.input_like(1, 0, "K"), "kv_num_heads", "K");
  const Term v = by_head(g, g.input(2, Domain::floats, "V"), "kv_num_heads", "V");
  require_shape(k.facts(), {known_dim(q, 0), Dim::unknown(), Dim::unknown(), known_dim(q, 3)}, "K");
  require_shape(v.facts(), {known_dim(q, 0), known_dim(k, 1), known_dim(k, 2), Dim::unknown()},
                "V");
  require_head_groups(known_dim(q, 1), known_dim(k, 1));
  if (g.input(4).present() != g.input(5).present()) {
    invalid("past_key and past_value must be given together");
  }
  return {q, after_past(g, g.input_like(4, 1, "past_key"), k, "past_key"),
          after_past(g, g.input_like(5, 2, "past_value"), v, "past_value")};
}

Term past_length(const Lowering& g) {
  return g.input(4).present() ? g.dim(g.input(4), 2) : 0;
}

/// Cuts an axis to a length, or extends it with `filler`.
Term with_length(const Lowering& g, const Term& x, int64_t axis, const Term& length,
                 const Term& filler = {}) {
  return g.op("Pad", {x, g.list({0, length - g.dim(x, axis)}), filler, g.list({axis})});
}

/// attn_mask as a summand that is as long as the keys.
Term mask_bias(const Lowering& g, const Heads& heads) {
  const Term mask = g.input(3);
  const DType dtype = wide_dtype(heads.q.dtype());
  require_least_rank(mask.facts(), 1, "the mask");
  Term bias = g.compute(mask_as_bias(mask, dtype));
  if (known_dim(mask, -1) != known_dim(heads.keys, 2)) {
    const Term length = maximum(g.dim(heads.keys, 2), g.dim(mask, -1));
    bias = with_length(g, bias, -1, length, cast(hidden_score, dtype));
  }
  Shape scores = heads.q.facts().shape;
  scores[3] = known_dim(heads.keys, 2);
  require_broadcasts_to(bias.facts().shape, scores, "the mask");
  return bias;
}

/// `bias`, which may be absent, for the keys before `end`.
Term before_key(const Lowering& g, const Heads& heads, const Term& bias, const Term& end) {
  const Term otherwise = bias.present() ? bias : cast(0, wide_dtype(heads.q.dtype()));
  return select(g.range(g.dim(heads.keys, 2)) < end, otherwise, hidden_score);
}

/// What attn_mask and nonpad_kv_seqlen add to the scores; absent if neither is given.
Term given_bias(const Lowering& g, const Heads& heads) {
  Term bias = g.input(3).present() ? mask_bias(g, heads) : Term();
  if (!g.input(6).present()) return bias;
  constexpr std::string_view role = "nonpad_kv_seqlen";
  const Term lengths = g.with_shape(g.index_input(6, role), {known_dim(heads.q, 0)}, role);
  return before_key(g, heads, bias, g.along(lengths, heads.q, 0));
}

DType softmax_dtype(const Lowering& g) {
  const DType usual = wide_dtype(g.input(0).dtype());
  if (!g.attributes().has("softmax_precision")) return usual;
  const DType asked = dtype_attribute(g.attributes(), "softmax_precision");
  require_domain(asked, Domain::floats, "softmax_precision");
  return asked == TENON_FLOAT64 ? asked : usual;
}

/// With every score in memory.
AttentionStages attend_in_stages(const Lowering& g, const Heads& heads, const Term& scale) {
  Term bias = given_bias(g, heads);
  const bool may_hide_all = bias.present();
  if (g.attributes().flag("is_causal")) {
    bias = before_key(g, heads, bias, g.positions(heads.q, 2) + (past_length(g) + 1));
  }
  return attend(g, {heads.q, heads.keys, heads.values, scale, g.attributes().real("softcap"),
                    g.compute(bias), may_hide_all, softmax_dtype(g)});
}

/// As [batch, queries, heads, size].
Term attend_at_once(const Lowering& g, Heads heads, double scale) {
  const bool is_causal = g.attributes().flag("is_causal");
  Term bias = g.compute(given_bias(g, heads));
  const Dim past = g.input(4).present() ? known_dim(g.input(4), 2) : 0;
  // ONNX puts the first query at the first new key, and ScaledAttention the last at the last.
  if (is_causal && known_dim(heads.keys, 2) != past + known_dim(heads.q, 2)) {
    const Term length = g.compute(past_length(g) + g.dim(heads.q, 2));
    if (!bias.present()) bias = g.fill(TENON_FLOAT32, 0, {g.dim(heads.keys, 2)});
    bias = with_length(g, bias, -1, length, cast(hidden_score, TENON_FLOAT32));
    heads.keys = with_length(g, heads.keys, 2, length);
    heads.values = with_length(g, heads.values, 2, length);
  }
  while (bias.present() && bias.facts().rank() < 4) bias = g.unsqueeze(bias, {0});
  return g.op("ScaledAttention", {heads.q, heads.keys, heads.values, bias},
              {{"scale", scale},
               {"causal", is_causal},
               {"softcap", std::max(g.attributes().real("softcap"), 0.0)}});
}

Terms lower_attention(const Lowering& g) {
  const Attributes& attributes = g.attributes();
  const int64_t mode = attributes.integer("qk_matmul_output_mode");
  if (mode < 0 || mode > 3) invalid("qk_matmul_output_mode is {} but must be 0 to 3", mode);
  const Heads heads = checked_heads(g);
  const bool packed = is_packed(g, "q_num_heads");
  const DType dtype = heads.q.dtype();
  const Term scale = attributes.has("scale") ? attributes.real("scale") : default_scale(g, heads.q);
  const bool has_ranks = !g.input(3).present() || g.input(3).facts().ranked;
  if (!g.node().has_output(3) && softmax_dtype(g) == TENON_FLOAT32 && has_ranks &&
      heads.values.dtype() == dtype && scale.number().value_or(0) > 0) {
    const Term y = attend_at_once(g, heads, *scale.number());
    return {packed ? merge_heads(g, y) : g.transpose(y, {0, 2, 1, 3}), heads.keys, heads.values};
  }
  const auto [scores, capped, biased, weights, y] = attend_in_stages(g, heads, scale);
  const Terms stages = {scores, capped, biased, weights};
  return {packed ? merge_heads(g, g.transpose(y, {0, 2, 1, 3})) : y, heads.keys, heads.values,
          cast(stages[static_cast<size_t>(mode)], dtype)};
}

}  // namespace

void add_attention_ops(Ops& ops) {
  ops.push_back({.name = "Attention",
                 .inputs = {3, 7},
                 .outputs = {1, 4},
                 .defaults = {{"is_causal", 0}, {"qk_matmul_output_mode", 0}, {"softcap", 0.0}},
                 .other_attributes = {"kv_num_heads", "q_num_heads", "scale", "softmax_precision"},
                 .lower = lowering(lower_attention)});
}

}  // namespace tenon::core
