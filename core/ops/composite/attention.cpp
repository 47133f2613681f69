// Scaled dot-product attention, and the rotary embedding of its queries and keys.
#include <limits>

#include "core/ops/composite/heads.hpp"
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Whether input 0 has rank 3. If its rank is unknown, an attribute that only rank 3 needs tells.
bool is_packed(const Lowering& g, std::string_view heads_attribute) {
  const Facts& facts = g.node().inputs[0]->facts;
  return facts.ranked ? facts.rank() == 3 : g.attributes().has(heads_attribute);
}

// ---- Attention ---------------------------------------------------------------------------------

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
  return g.concat({g.with_shape(past, shape, role), x}, 2);
}

/// Multiplies each head of `a` by the head of `b` that serves it. The heads of a group become more
/// rows of one matrix, so that `b` is never repeated.
Term grouped_matmul(const Lowering& g, const Term& a, const Term& b, bool transpose_b) {
  if (known_dim(a, 1) == known_dim(b, 1)) return g.matmul(widen(a), widen(b), transpose_b);
  const Term rows = g.dim(a, 1) / g.dim(b, 1) * g.dim(a, 2);
  const Term grouped = g.reshape(widen(a), {g.dim(a, 0), g.dim(b, 1), rows, g.dim(a, 3)});
  const Term y = g.matmul(grouped, widen(b), transpose_b);
  return g.reshape(y, {g.shape(a, 0, 3), g.dim(y, 3)});
}

/// attn_mask as a summand that is as long as the keys.
Term mask_bias(const Lowering& g, const Term& q, const Term& keys) {
  const Term mask = g.input(3);
  const DType dtype = wide_dtype(q.dtype());
  require_least_rank(mask.facts(), 1, "the mask");
  Term bias = g.compute(mask.dtype() == TENON_BOOL ? select(mask, cast(0, dtype), -infinity)
                                                   : cast(mask, dtype));
  if (known_dim(mask, -1) != known_dim(keys, 2)) {
    const Term missing = maximum(g.dim(keys, 2) - g.dim(mask, -1), 0);
    bias = g.op("Pad", {bias, g.list({0, missing}), cast(-infinity, dtype), g.list({-1})});
  }
  Shape scores = q.facts().shape;
  scores[3] = known_dim(keys, 2);
  require_broadcasts_to(bias.facts().shape, scores, "the mask");
  return bias;
}

/// All that is added to the scores; absent if nothing is.
Term attention_bias(const Lowering& g, const Term& q, const Term& keys) {
  Term bias = g.input(3).present() ? mask_bias(g, q, keys) : Term();
  const auto allow_keys_before = [&](const Term& end) {
    const Term otherwise = bias.present() ? bias : cast(0, wide_dtype(q.dtype()));
    bias = select(g.range(g.dim(keys, 2)) < end, otherwise, -infinity);
  };
  if (g.attributes().flag("is_causal")) {
    const Term past_length = g.input(4).present() ? g.dim(g.input(4), 2) : 0;
    allow_keys_before(g.positions(q, 2) + (past_length + 1));
  }
  if (g.input(6).present()) {
    constexpr std::string_view role = "nonpad_kv_seqlen";
    allow_keys_before(g.along(g.with_shape(g.index_input(6, role), {known_dim(q, 0)}, role), q, 0));
  }
  return g.compute(bias);
}

/// Whether the bias hides every key from a query; absent if it cannot. Such a query gets zeros,
/// since a NaN would spread to every token of the next layer.
Term sees_nothing(const Lowering& g, const Term& bias) {
  if (!g.input(3).present() && !g.input(6).present()) return {};
  return g.compute(equal(g.reduce("max", bias, -1), -infinity));
}

Term attention_weights(const Lowering& g, const Term& scores) {
  DType dtype = scores.dtype();
  if (g.attributes().has("softmax_precision")) {
    const DType asked = dtype_attribute(g.attributes(), "softmax_precision");
    require_domain(asked, Domain::floats, "softmax_precision");
    if (asked == TENON_FLOAT64) dtype = asked;
  }
  return g.op("Softmax", {cast(scores, dtype)}, {{"axis", -1}});
}

Terms lower_attention(const Lowering& g) {
  const Attributes& attributes = g.attributes();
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
  const int64_t mode = attributes.integer("qk_matmul_output_mode");
  if (mode < 0 || mode > 3) invalid("qk_matmul_output_mode is {} but must be 0 to 3", mode);
  const Term keys = after_past(g, g.input_like(4, 1, "past_key"), k, "past_key");
  const Term values = after_past(g, g.input_like(5, 2, "past_value"), v, "past_value");

  // These come first so that they can be the products' epilogues.
  const Term scale = attributes.has("scale") ? attributes.real("scale") : default_scale(g, q);
  const Term bias = attention_bias(g, q, keys);
  const Term blind = sees_nothing(g, bias);

  const Term scores = grouped_matmul(g, q, keys, true) * scale;
  const double cap = attributes.real("softcap");
  const Term capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const Term biased = bias.present() ? capped + bias : capped;
  const Term weights = attention_weights(g, biased);
  Term y = grouped_matmul(g, g.compute(cast(weights, wide_dtype(v.dtype()))), values, false);
  if (blind.present()) y = select(blind, 0, y);
  y = cast(y, q.dtype());
  if (is_packed(g, "q_num_heads")) y = merge_heads(g, g.transpose(y, {0, 2, 1, 3}));
  const Terms stages = {scores, capped, biased, weights};
  return {y, keys, values, cast(stages[static_cast<size_t>(mode)], q.dtype())};
}

// ---- RotaryEmbedding ---------------------------------------------------------------------------

/// cos_cache or sin_cache as [batch, length, pairs].
Term rotary_table(const Lowering& g, size_t i, Dim pairs, std::string_view role) {
  const Term cache = g.input_like(i, 0, role);
  if (!g.input(3).present()) {
    return g.with_shape(cache, {Dim::unknown(), Dim::unknown(), pairs}, role);
  }
  const Term positions = g.with_rank(g.index_input(3, "position_ids"), 2, "position_ids");
  return g.gather(g.with_shape(cache, {Dim::unknown(), pairs}, role), 0, positions);
}

Terms lower_rotary_embedding(const Lowering& g) {
  const Attributes& attributes = g.attributes();
  const Term input = g.input(0, Domain::floats, "the input");
  const bool packed = is_packed(g, "num_heads");
  const Term x = packed
                     ? split_heads(g, input, count_attribute(attributes, "num_heads"), "the input")
                     : g.with_rank(input, 4, "the input");
  const int64_t asked = attributes.integer("rotary_embedding_dim");
  const Dim size = known_dim(x, 3);
  const Dim rotated = asked == 0 ? size : asked;
  if (asked < 0 || asked > size.value_or(asked) || rotated.value_or(0) % 2 != 0) {
    invalid("it rotates {} features; that must be even and at most the head size", rotated.value());
  }
  const Dims head_axis = {packed ? 2 : 1};
  const Dim pairs = floor_div(rotated, 2);
  const Term cosine = widen(g.unsqueeze(rotary_table(g, 1, pairs, "cos_cache"), head_axis));
  const Term sine = widen(g.unsqueeze(rotary_table(g, 2, pairs, "sin_cache"), head_axis));

  const Term end = asked == 0 ? g.dim(x, 3) : asked;
  const bool interleaved = attributes.flag("interleaved");
  const Term a = widen(interleaved ? g.slice(x, 3, 0, end, 2) : g.slice(x, 3, 0, end / 2));
  const Term b = widen(interleaved ? g.slice(x, 3, 1, end, 2) : g.slice(x, 3, end / 2, end));
  Terms parts = {cast(a * cosine - b * sine, x.dtype()), cast(a * sine + b * cosine, x.dtype())};
  if (interleaved) parts = {g.reshape(g.stack(parts, 4), {g.shape(x, 0, 3), end})};
  if (rotated != size) parts.push_back(g.slice(x, 3, end));
  return {g.reshape(g.concat(parts, 3), {g.shape(input)})};
}

}  // namespace

void add_attention_ops(Ops& ops) {
  ops.push_back({.name = "Attention",
                 .inputs = {3, 7},
                 .outputs = {1, 4},
                 .defaults = {{"is_causal", 0}, {"qk_matmul_output_mode", 0}, {"softcap", 0.0}},
                 .other_attributes = {"kv_num_heads", "q_num_heads", "scale", "softmax_precision"},
                 .lower = lowering(lower_attention)});
  ops.push_back({.name = "RotaryEmbedding",
                 .inputs = {3, 4},
                 .defaults = {{"interleaved", 0}, {"rotary_embedding_dim", 0}},
                 .other_attributes = {"num_heads"},
                 .lower = lowering(lower_rotary_embedding)});
}

}  // namespace tenon::core
