// Norms, activations and products with their neighbours fused in. The scheduler fuses them anew.
#include <algorithm>
#include <numeric>

#include "core/ops/microsoft/list.hpp"

namespace tenon::core {
namespace {

Term normalised(const Lowering& g, std::string_view op, const Terms& inputs) {
  return g.op(op, inputs, {{"epsilon", g.attributes().real("epsilon")}});
}

/// The bias comes first, so that it and the skip join the product before them in their usual order.
Term skip_sum(const Lowering& g, size_t bias) {
  Term x = g.input(0, Domain::floats, "the input");
  if (g.input(bias).present()) x = g.op("Add", {x, g.input_like(bias, 0, "the bias")});
  return g.op("Add", {x, g.input_like(1, 0, "skip")});
}

Terms lower_skip_norm(const Lowering& g) {
  const Term sum = skip_sum(g, 4);
  return {normalised(g, "LayerNormalization", {sum, g.input(2), g.input(3)}), {}, {}, sum};
}

Terms lower_skip_rms_norm(const Lowering& g) {
  const Term sum = skip_sum(g, 3);
  return {normalised(g, "RMSNormalization", {sum, g.input(2)}), {}, {}, sum};
}

Terms lower_simplified_norm(const Lowering& g) {
  return {g.op("RMSNormalization", {g.input(0), g.input(1)}, g.attributes()), {}};
}

Terms lower_embed_norm(const Lowering& g) {
  const Term ids = g.with_rank(g.input(0, Domain::integers, "input_ids"), 2, "input_ids");
  if (g.input(1).present() != g.input(4).present()) {
    invalid("segment_ids and segment_embedding must be given together");
  }
  const Term positions = g.input(8).present() ? g.input(8) : g.range(g.dim(ids, 1));
  Term sum = g.gather(required_input(g, 2, "word_embedding"), 0, ids) +
             g.gather(required_input(g, 3, "position_embedding"), 0, positions);
  if (g.input(1).present()) sum = sum + g.gather(g.input(4), 0, g.input(1));
  sum = g.compute(sum);
  const Term mask = g.with_rank(g.input(7), 2, "the mask");
  const Term word_counts =
      mask.present() ? g.squeeze(g.reduce("sum", cast(equal(mask, 1), TENON_INT32), 1), {1})
                     : g.fill(TENON_INT32, 0, {g.dim(ids, 0)});
  return {normalised(g, "LayerNormalization", {sum, g.input(5), g.input(6)}), word_counts, sum};
}

Term biased(const Lowering& g) {
  return plus_optional(g.input(0, Domain::floats, "the input"), g.input_like(1, 0, "the bias"));
}

Terms lower_biased_gelu(const Lowering& g) {
  return {g.op("Gelu", {biased(g)})};
}

Terms lower_fast_gelu(const Lowering& g) {
  return {g.op("Gelu", {biased(g)}, {{"approximate", "tanh"}})};
}

Terms lower_quick_gelu(const Lowering& g) {
  const Term x = g.input(0, Domain::floats, "the input");
  return {x * sigmoid(scaled(x, g.attributes().real("alpha")))};
}

/// `side` is "A" or "B". transBatch moves the first axis to just before the last.
Term arranged_factor(const Lowering& g, size_t i, const std::string& side) {
  const bool moves_first = g.attributes().flag("transBatch" + side);
  const bool swaps_last = g.attributes().flag("trans" + side);
  Term x = g.input(i);
  if ((!moves_first && !swaps_last) || x.facts().rank() < 2) return x;
  Dims order(x.facts().rank());
  std::iota(order.begin(), order.end(), 0);
  if (moves_first) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (swaps_last) std::swap(order.back(), order.end()[-2]);
  return g.transpose(x, order);
}

Terms lower_fused_matmul(const Lowering& g) {
  const Term product = g.matmul(arranged_factor(g, 0, "A"), arranged_factor(g, 1, "B"));
  const double alpha = g.attributes().real("alpha");
  return {alpha == 1 ? product : g.op("Mul", {product, cast(alpha, product.dtype())})};
}

}  // namespace

void add_fused_layer_ops(Ops& ops) {
  const Attribute epsilon("epsilon", 1e-12F);
  ops.push_back(microsoft_op({.name = "SkipLayerNormalization",
                              .inputs = {3, 5},
                              .outputs = {1, 4},
                              .defaults = {epsilon}},
                             lower_skip_norm));
  ops.push_back(microsoft_op({.name = "SkipSimplifiedLayerNormalization",
                              .inputs = {3, 4},
                              .outputs = {1, 4},
                              .defaults = {epsilon}},
                             lower_skip_rms_norm));
  ops.push_back(microsoft_op({.name = "SimplifiedLayerNormalization",
                              .inputs = {2, 2},
                              .outputs = {1, 2},
                              .other_attributes = {"axis", "epsilon", "stash_type"}},
                             lower_simplified_norm));
  // mask_index_type only tells ONNX Runtime's shape inference whether there is a second output.
  ops.push_back(microsoft_op({.name = "EmbedLayerNormalization",
                              .inputs = {1, 9},
                              .outputs = {1, 3},
                              .defaults = {epsilon, {"mask_index_type", 1}}},
                             lower_embed_norm));
  ops.push_back(microsoft_op({.name = "Gelu"}, lower_biased_gelu));
  ops.push_back(microsoft_op({.name = "BiasGelu", .inputs = {2, 2}}, lower_biased_gelu));
  ops.push_back(microsoft_op({.name = "FastGelu", .inputs = {1, 2}}, lower_fast_gelu));
  ops.push_back(
      microsoft_op({.name = "QuickGelu", .defaults = {{"alpha", 1.702F}}}, lower_quick_gelu));
  ops.push_back(microsoft_op(
      {.name = "FusedMatMul",
       .inputs = {2, 2},
       .defaults =
           {{"alpha", 1.0}, {"transA", 0}, {"transB", 0}, {"transBatchA", 0}, {"transBatchB", 0}}},
      lower_fused_matmul));
}

}  // namespace tenon::core
