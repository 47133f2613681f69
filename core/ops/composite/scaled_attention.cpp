// ScaledAttention: the one form in which kernels meet attention.
#include <cmath>

#include "core/ops/composite/heads.hpp"
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/scores.hpp"
#include "core/ops/primitives/checks.hpp"

namespace tenon::core {
namespace {

void scaled_attention_types(RuleContext& context) {
  context.require_float(0);
  context.require_same_dtype({0, 1, 2});
  context.require_dtype(3, {TENON_FLOAT32, TENON_BOOL});
  const Attributes& attributes = context.attributes();
  const double scale = attributes.real("scale");
  const double softcap = attributes.real("softcap");
  if (!(scale > 0 && std::isfinite(scale))) invalid("the scale is {} but must be above 0", scale);
  if (!(softcap >= 0 && std::isfinite(softcap))) invalid("softcap is {}", softcap);
  require_flags(context, {"causal"});
  count_attribute(context, "window", 0);
}

void scaled_attention_shapes(RuleContext& context) {
  const Shape& q = context.shape(0, 4, "Q");
  const Shape& k = context.shape(1, 4, "K");
  const Shape& v = context.shape(2, 4, "V");
  require_shape(context, 1, {k[0] == 1 ? 1 : q[0], k[1], k[2], q[3]}, "K");
  require_shape(context, 2, {v[0] == 1 ? 1 : q[0], k[1], k[2], v[3]}, "V");
  require_head_groups(q[1], k[1]);
  if (context.has_input(3)) {
    require_broadcasts_to(context.shape(3, 4, "the mask"), {q[0], q[1], q[2], k[2]}, "the mask");
  }
  context.set_shape(0, {q[0], q[2], q[1], v[3]});
}

/// Hidden keys count too.
double scaled_attention_flops(RuleContext& context) {
  const Dim rows = product(context.shape(0), 0, 3);
  const Dim sizes = context.shape(0)[3] + context.shape(2)[3];
  return 2 * static_cast<double>(rows.value()) *
         static_cast<double>((context.shape(1)[2] * sizes).value());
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

Terms lower_scaled_attention(const Lowering& g) {
  const Attributes& attributes = g.attributes();
  const Term q = g.with_rank(g.input(0), 4, "Q");
  const Term k = g.with_rank(g.input(1), 4, "K");
  const Term v = g.with_rank(g.input(2), 4, "V");
  const DType dtype = wide_dtype(q.dtype());
  const Term mask = g.with_rank(g.input(3), 4, "the mask");
  Term bias = mask.present() ? mask_as_bias(mask, dtype) : Term();

  const bool is_causal = attributes.flag("causal");
  const int64_t window = attributes.integer("window");
  if (is_causal || window > 0) {
    const Term own_key = g.compute(g.positions(q, 2) + (g.dim(k, 2) - g.dim(q, 2)));
    const Term age = own_key - g.range(g.dim(k, 2));
    if (!bias.present()) bias = cast(0, dtype);
    if (is_causal) bias = select(age >= 0, bias, hidden_score);
    if (window > 0) bias = select(age < window, bias, hidden_score);
  }
  const bool lacks_keys = is_causal && known_dim(q, 2) != known_dim(k, 2);
  const AttentionStages stages = attend(g, {.queries = q,
                                            .keys = k,
                                            .values = v,
                                            .scale = attributes.real("scale"),
                                            .softcap = attributes.real("softcap"),
                                            .bias = g.compute(bias),
                                            .may_hide_all = mask.present() || lacks_keys,
                                            .softmax_dtype = dtype});
  return {g.transpose(stages.result, {0, 2, 1, 3})};
}

}  // namespace

Term mask_as_bias(const Term& mask, DType dtype) {
  return mask.dtype() == TENON_BOOL ? select(mask, cast(0, dtype), hidden_score)
                                    : cast(mask, dtype);
}

AttentionStages attend(const Lowering& g, const AttentionOperands& operands) {
  const auto& [q, k, v, scale, cap, bias, may_hide_all, softmax_dtype] = operands;
  // This comes first so that it can be in a product's epilogue.
  const Term is_blind =
      may_hide_all ? g.compute(equal(g.reduce("max", bias, -1), hidden_score)) : Term();
  AttentionStages stages;
  stages.scores = grouped_matmul(g, q, k, true) * scale;
  stages.capped = cap > 0 ? tanh(stages.scores / cap) * cap : stages.scores;
  stages.biased = bias.present() ? stages.capped + bias : stages.capped;
  stages.weights = g.op("Softmax", {cast(stages.biased, softmax_dtype)}, {{"axis", -1}});
  Term y = grouped_matmul(g, g.compute(cast(stages.weights, wide_dtype(v.dtype()))), v, false);
  // A NaN would spread to every token of the next layer.
  if (may_hide_all) y = select(is_blind, 0, y);
  stages.result = cast(y, q.dtype());
  return stages;
}

void add_scaled_attention_ops(Ops& ops) {
  ops.push_back({.name = "ScaledAttention",
                 .inputs = {3, 4},
                 .defaults = {{"scale", 1.0}, {"causal", 0}, {"softcap", 0.0}, {"window", 0}},
                 .types = scaled_attention_types,
                 .shapes = scaled_attention_shapes,
                 .lower = lowering(lower_scaled_attention),
                 .flops = scaled_attention_flops});
}

}  // namespace tenon::core
