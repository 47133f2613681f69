// The operators that combine the elements along axes.
#include <algorithm>

#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

Converter reduction(const char* kind) {
  return [kind](const Call& call) -> Operands {
    const bool keeps_axes = or_defaults(call.entry().options_as_keeps_axes()).value();
    const std::optional<Dims> axes = call.known(1);
    if (!axes) {
      return {call.op("Reduce", {call.real(0), call.integer_list(1)},
                      {{"kind", kind}, {"keepdims", keeps_axes}, {"noop_with_empty_axes", 1}})};
    }
    const Order order = call.order(0);
    if (order.empty()) return {call.real(0)};
    Dims positions = positions_in(order, *axes);
    std::ranges::sort(positions);
    positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
    const Term y = call.reduce(kind, call.real(0, order), Builder::integers(positions));
    if (keeps_axes) return {{y, order}};
    // Kernels for images keep the axes, and dropping them afterwards is free.
    return {{call.squeeze(y, positions), without_positions(order, positions)}};
  };
}

Converter index_of(const char* kind) {
  return [kind](const Call& call) -> Operands {
    const Order order = call.order(0);
    const int64_t axis = position_in(order, call.constant(1, "the axis"));
    const Term y = call.op("ArgReduce", {call.real(0, order)},
                           {{"kind", kind}, {"axis", axis}, {"keepdims", 0}});
    return {{y, without_positions(order, {axis})}};
  };
}

Operands softmax(const Call& call) {
  const float factor = or_defaults(call.entry().options_as_softmax_factor()).value();
  const Term x = call.real(0);
  return {call.op("Softmax", {factor == 1 ? x : call.op("Mul", {x, cast(factor, x.dtype())})})};
}

Operands normalise_length(const Call& call) {
  constexpr double least_length = 1e-6;
  const Order order = call.order(0);
  const Term x = call.real(0, order);
  const Term y = x / maximum(call.reduce("l2", x, position_in(order, -1)), least_length);
  return {{activate(call, y, or_defaults(call.entry().options_as_l2_norm()).activation()), order}};
}

Operands cumulative_sum(const Call& call) {
  const schema::Cumsum& options = or_defaults(call.entry().options_as_cumsum());
  return {call.op("CumSum", {call.real(0), call.scalar(call.integers(1), "the axis")},
                  {{"exclusive", options.is_exclusive()}, {"reverse", options.is_reversed()}})};
}

Operands top_k(const Call& call) {
  const Values best = call.builder().add_many(
      "TopK", {call.stored(0).value(), call.integer_list(1).value()}, {}, 2);
  return {Term(best[0]), Term(best[1])};
}

/// The count of the boundaries that each element has reached.
Operands bucketise(const Call& call) {
  const std::vector<float> boundaries =
      items(or_defaults(call.entry().options_as_boundaries()).values());
  const Term limits =
      make_constant(Tensor::copy_of(TENON_FLOAT32, {std::ssize(boundaries)}, boundaries.data()));
  const Term x = call.unsqueeze(call.stored(0), {-1});
  const Term reached = ~((sdk::is_float(x.dtype()) ? x : cast(x, TENON_FLOAT64)) < limits);
  return {call.squeeze(call.reduce("sum", cast(reached, TENON_INT32), -1), {-1})};
}

}  // namespace

void add_reductions(Converters& table) {
  table["ARG_MAX"] = index_of("max");
  table["ARG_MIN"] = index_of("min");
  table["BUCKETIZE"] = bucketise;
  table["CUMSUM"] = cumulative_sum;
  table["L2_NORMALIZATION"] = normalise_length;
  table["LOG_SOFTMAX"] = [](const Call& call) {
    return Operands{call.op("LogSoftmax", {call.real(0)})};
  };
  table["MEAN"] = reduction("mean");
  table["REDUCE_ALL"] = table["REDUCE_MIN"] = reduction("min");
  table["REDUCE_ANY"] = table["REDUCE_MAX"] = reduction("max");
  table["REDUCE_PROD"] = reduction("prod");
  table["SOFTMAX"] = softmax;
  table["SUM"] = reduction("sum");
  table["TOPK_V2"] = top_k;
}

}  // namespace tenon::core::tflite
