// The layers that carry a state of fixed size: linear attention and the convolution before it.
#include "core/ops/composite/heads.hpp"
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"
#include "core/ops/pointwise/activations.hpp"

namespace tenon::core {
namespace {

/// decay or beta as [batch, length, heads or 1, features or 1]; absent if the rule has no use for
/// it.
Term gate_input(const Lowering& g, size_t i, bool used, int64_t heads, std::string_view role) {
  const Term x = g.input_like(i, 0, role);
  if (x.present() != used) {
    invalid("the update rule \"{}\" {} {}", g.attributes().string("update_rule"),
            used ? "needs" : "takes no", role);
  }
  return used ? split_heads(g, x, heads, role) : x;
}

/// The state is [batch, heads, key size, value size], and each slice is shaped to broadcast to it.
Terms linear_attention_step(const Lowering& g, const Terms& inputs, bool gated, bool delta) {
  const Term& queries = inputs[1];
  const Term key = g.unsqueeze(inputs[2], {3});
  Term value = g.unsqueeze(inputs[3], {2});
  Term state = inputs[0];
  if (gated) state = g.compute(state * g.unsqueeze(inputs[4], {3}));
  if (delta) {
    const Term remembered = g.matmul(g.unsqueeze(inputs[2], {2}), state);
    value = g.compute(g.unsqueeze(inputs.back(), {3}) * (value - remembered));
  }
  state = g.compute(state + key * value);
  return {state, g.matmul(queries, state)};
}

Terms lower_linear_attention(const Lowering& g) {
  const Attributes& attributes = g.attributes();
  const size_t rule = attributes.choice("update_rule", {"linear", "gated", "delta", "gated_delta"});
  const bool gated = rule % 2 == 1;
  const bool delta = rule >= 2;
  const int64_t query_heads = count_attribute(attributes, "q_num_heads");
  const int64_t heads = count_attribute(attributes, "kv_num_heads");
  require_head_groups(query_heads, heads);
  const Term q = split_heads(g, g.input(0, Domain::floats, "the query"), query_heads, "the query");
  const Term k = split_heads(g, g.input_like(1, 0, "the key"), heads, "the key");
  const Term v = split_heads(g, g.input_like(2, 0, "the value"), heads, "the value");
  const Dim batch = known_dim(q, 0);
  require_shape(k.facts(), {batch, known_dim(q, 1), heads, known_dim(q, 3)}, "the key, by head,");
  require_shape(v.facts(), {batch, known_dim(q, 1), heads, Dim::unknown()}, "the value, by head,");
  const Term past = g.with_shape(g.input(3, Domain::floats, "past_state"),
                                 {batch, heads, known_dim(k, 3), known_dim(v, 3)}, "past_state");

  const DType wide = wide_dtype(q.dtype());
  const Term grouped = g.reshape(q, {g.shape(q, 0, 2), heads, query_heads / heads, g.dim(q, 3)});
  Terms sequences = {g.transpose(widen(grouped), {1, 0, 2, 3, 4})};
  const auto add_sequence = [&](const Term& x) {
    sequences.push_back(g.transpose(x, {1, 0, 2, 3}));
  };
  add_sequence(widen(k));
  add_sequence(widen(v));
  const Term decay = gate_input(g, 4, gated, heads, "decay");
  if (gated) add_sequence(exp(widen(decay)));
  const Term beta = gate_input(g, 5, delta, 1, "beta");
  if (delta) add_sequence(g.transpose(widen(beta), {0, 1, 3, 2}));

  const Term initial = past.present()
                           ? cast(past, wide)
                           : g.fill(wide, 0, {g.dim(q, 0), heads, g.dim(k, 3), g.dim(v, 3)});
  const Terms results =
      g.scan({initial}, sequences, false, [&](const Lowering& body, const Terms& inputs) {
        return linear_attention_step(body, inputs, gated, delta);
      });
  const Term steps = g.reshape(results[1], {g.dim(q, 1), g.dim(q, 0), query_heads * g.dim(v, 3)});
  const double scale = attributes.real("scale");
  const Term y = g.transpose(steps, {1, 0, 2}) * (scale != 0 ? scale : default_scale(g, q));
  return {cast(y, q.dtype()), cast(results[0], (past.present() ? past : q).dtype())};
}

Terms lower_causal_conv(const Lowering& g) {
  const Term x = g.with_rank(g.input(0, Domain::floats, "the input"), 3, "the input");
  const Term weight = g.with_shape(g.input_like(1, 0, "the weight"),
                                   {known_dim(x, 1), 1, Dim::unknown()}, "the weight");
  const Dim channels = known_dim(x, 1).known() ? known_dim(x, 1) : known_dim(weight, 0);
  Term past = g.with_shape(g.input_like(3, 0, "past_state"),
                           {known_dim(x, 0), channels, known_dim(weight, 2) - 1}, "past_state");
  if (!past.present()) past = g.fill(x.dtype(), 0, {g.shape(x, 0, 2), g.dim(weight, 2) - 1});
  const Term history = g.concat({past, x}, 2);
  const Term y =
      g.op("Conv", {widen(history), widen(weight), widen(g.input_like(2, 0, "the bias"))},
           {{"group", channels.value()}});
  const bool plain = g.attributes().choice("activation", {"none", "silu", "swish"}) == 0;
  return {cast(plain ? y : swish(y), x.dtype()), g.slice(history, 2, g.dim(x, 2))};
}

}  // namespace

void add_linear_attention_ops(Ops& ops) {
  ops.push_back({.name = "LinearAttention",
                 .inputs = {3, 6},
                 .outputs = {1, 2},
                 .defaults = {{"chunk_size", 64}, {"scale", 0.0}, {"update_rule", "gated_delta"}},
                 .other_attributes = {"kv_num_heads", "q_num_heads"},
                 .lower = lowering(lower_linear_attention)});
  ops.push_back({.name = "CausalConvWithState",
                 .inputs = {2, 4},
                 .outputs = {1, 2},
                 .defaults = {{"activation", "none"}},
                 .lower = lowering(lower_causal_conv)});
}

}  // namespace tenon::core
