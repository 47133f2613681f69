// Cases for matrix products, attention and recurrent layers.
#include <cmath>
#include <numeric>

#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

/// With a weight, as in a linear layer.
void write_projection(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(draft.chance(0.2) ? Domain::numbers : Domain::floats);
  const int64_t depth = draft.size(1, draft.pick({70, 8, 400}), 256);
  const int64_t columns = draft.size(1, draft.pick({70, 8, 150}), 256);
  Shape shape = {draft.or_empty(draft.extent(1, draft.pick({30, 2}), 128)), depth};
  if (draft.chance(0.4)) shape = Shape{draft.batch()} + shape;
  OnnxAttributes attributes;
  const std::string name = draft.maybe_rounding(op, dtype, attributes);
  const Values operands = {draft.input(dtype, shape),
                           draft.weights(dtype, {depth, columns}, depth)};
  draft.outputs = {draft.node(name, operands, attributes)};
}

/// The host folds a Transpose of B into `transpose_b`.
void write_batched_product(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(draft.chance(0.2) ? Domain::numbers : Domain::floats);
  Shape batch(draft.pick<size_t>({1, 0, 2}));
  for (Extent& each : batch) each = draft.extent(1, 3, 4);
  const Extent rows = draft.extent(1, 20, 128);
  const Extent depth = draft.or_empty(draft.extent(1, 40, 64));
  const Extent columns = draft.extent(1, 40, 128);
  const Value a = draft.input(
      dtype, draft.chance(0.1) ? Shape{depth} : draft.broadcast_to(batch) + Shape{rows, depth});
  const bool is_transposed = draft.chance(0.4);
  Shape shape = draft.broadcast_to(batch);
  shape = shape + (is_transposed ? Shape{columns, depth} : Shape{depth, columns});
  Value b =
      draft.input(dtype, !is_transposed && draft.chance(0.1) ? Shape{depth} : shape, {-.4, .4});
  if (is_transposed) {
    Integers order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(at_axis(order, -1), at_axis(order, -2));
    b = draft.node("Transpose", {b}, {{"perm", order}});
  }
  draft.outputs = {draft.node(op, {a, b})};
}

void write_gemm(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Extent rows = draft.or_empty(draft.extent(1, 30, 128));
  const int64_t depth = draft.size(1, 70, 256);
  const int64_t columns = draft.size(1, 70, 256);
  const bool turns_a = draft.chance(0.3);
  const bool turns_b = draft.chance(0.5);
  const Values operands = {
      draft.input(dtype, turns_a ? Shape{depth, rows} : Shape{rows, depth}),
      draft.weights(dtype, turns_b ? Integers{columns, depth} : Integers{depth, columns}, depth),
      draft.chance(0.4) ? draft.input(dtype, draft.broadcast_to({rows, columns}))
                        : draft.weights(dtype, {columns})};
  draft.outputs = {draft.node(op, operands,
                              {{"transA", turns_a},
                               {"transB", turns_b},
                               {"alpha", draft.pick({1.0F, 0.5F})},
                               {"beta", draft.pick({1.0F, -0.75F})}})};
}

void write_determinant(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Extent side = draft.extent(1, 5, 4);
  const Shape shape = {draft.or_empty(draft.extent(1, 9, 1024)), side, side};
  draft.outputs = {draft.node(op, {draft.input(dtype, shape, {-1, 1})})};
}

/// Some rows of it hide every key.
Value attention_mask(Draft& draft, tenon_dtype dtype, Shape shape) {
  for (size_t axis = 0; axis < 3; ++axis) shape[axis] = draft.chance(0.5) ? 1 : shape[axis];
  if (draft.chance(0.5)) return draft.input(TENON_BOOL, shape);
  return draft.filled_input(dtype, shape, [&](size_t, size_t) {
    return draft.pick<Number>({0, 0, 0, -1.5, 0.75, -INFINITY});
  });
}

void write_attention(Draft& draft, const std::string& op) {
  const bool is_primitive = op == "ScaledAttention";
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Extent batch = draft.batch();
  const int64_t groups = draft.size(1, 3, 4);
  const int64_t heads = groups * draft.pick({1, 1, 2, 3});
  const int64_t size = draft.chance(0.4) ? draft.size(1, 40, 48) : draft.pick({64, 32, 16, 128});
  const int64_t value_size = draft.chance(0.2) ? draft.size(1, 40, 48) : size;
  const Extent queries = draft.chance(0.2) ? 1 : draft.extent(1, 20, 128);
  const Extent keys = draft.chance(0.6) ? draft.extent(1, draft.pick({20, 150}), 128) : queries;
  const Values operands = {draft.input(dtype, {batch, heads, queries, size}),
                           draft.input(dtype, {batch, groups, keys, size}),
                           draft.input(dtype, {batch, groups, keys, value_size}),
                           draft.chance(0.5)
                               ? attention_mask(draft, is_primitive ? TENON_FLOAT32 : dtype,
                                                {batch, heads, queries, keys})
                               : Value()};
  OnnxAttributes attributes = {{"scale", 1 / std::sqrt(static_cast<float>(size))},
                               {is_primitive ? "causal" : "is_causal", draft.chance(0.5)},
                               {"softcap", draft.chance(0.2) ? 2.5F : 0.0F}};
  if (is_primitive) attributes.push_back({"window", draft.chance(0.25) ? draft.number(1, 24) : 0});
  draft.outputs = {draft.node(is_primitive ? "ai.tenon::" + op : op, operands, attributes)};
}

void write_rotation(Draft& draft, const std::string& op) {
  draft.require_opset(23);
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Extent batch = draft.batch();
  const Extent length = draft.extent(1, 9, 128);
  const int64_t heads = draft.size(1, 4, 9);
  const int64_t pairs = draft.size(1, 20, 32);
  const int64_t size = 2 * (pairs + draft.pick({0, 1, 4}));
  const bool is_packed = draft.chance(0.4);
  const Shape shape =
      is_packed ? Shape{batch, length, heads * size} : Shape{batch, heads, length, size};
  constexpr int64_t table_length = 11;
  const bool has_positions = draft.chance(0.5);
  const Shape table = has_positions ? Shape{table_length, pairs} : Shape{batch, length, pairs};
  const auto position = [&](size_t, size_t) { return draft.number(0, table_length - 1); };
  const Values operands = {
      draft.input(dtype, shape), draft.input(dtype, table, {-1, 1}),
      draft.input(dtype, table, {-1, 1}),
      has_positions ? draft.filled_input(TENON_INT64, {batch, length}, position) : Value()};
  OnnxAttributes attributes = {{"interleaved", draft.chance(0.4)},
                               {"rotary_embedding_dim", 2 * pairs}};
  if (is_packed) attributes.push_back({"num_heads", heads});
  draft.outputs = {draft.node(op, operands, attributes)};
}

OnnxAttributes recurrent_attributes(Draft& draft, const std::string& op, int64_t directions) {
  OnnxAttributes attributes = {
      {"direction", directions == 2 ? "bidirectional" : draft.pick({"forward", "reverse"})}};
  if (op == "GRU") attributes.push_back({"linear_before_reset", !draft.chance(0.5)});
  if (op == "LSTM") attributes.push_back({"input_forget", draft.chance(0.1)});
  if (op == "LSTM" && draft.chance(0.2)) attributes.push_back({"cell_clip", 0.3F});
  if (draft.chance(0.15)) attributes.push_back({"clip", 0.8F});
  if (op != "RNN" && draft.chance(0.15)) {
    std::vector<std::string> names;
    for (int64_t i = 0; i < directions; ++i) {
      names.insert(names.end(), {"HardSigmoid", "Softsign"});
      if (op == "LSTM") names.emplace_back("Tanh");
    }
    attributes.push_back({"activations", names});
  }
  return attributes;
}

struct RecurrentLayer {
  int64_t directions;
  int64_t features;
  int64_t hidden;
  Extent length;
  Extent batch;
  bool is_batch_first;
};

Values recurrent_operands(Draft& draft, const std::string& op, tenon_dtype dtype,
                          const RecurrentLayer& layer) {
  const bool is_lstm = op == "LSTM";
  const int64_t directions = layer.directions;
  const int64_t rows = layer.hidden * (is_lstm ? 4 : op == "GRU" ? 3 : 1);
  const auto batched_input = [&](const Extent& outer, int64_t width) {
    return draft.input(dtype, layer.is_batch_first ? Shape{layer.batch, outer, width}
                                                   : Shape{outer, layer.batch, width});
  };
  const auto state = [&] {
    return draft.chance(0.5) ? batched_input(directions, layer.hidden) : Value();
  };
  const auto some_length = [&](size_t set, size_t) {
    return draft.number(1, layer.length.sizes.at(set));
  };
  return {batched_input(layer.length, layer.features),
          draft.weights(dtype, {directions, rows, layer.features}, layer.features),
          draft.weights(dtype, {directions, rows, layer.hidden}, layer.hidden),
          draft.chance(0.3) ? Value() : draft.weights(dtype, {directions, 2 * rows}),
          draft.chance(0.3) ? draft.filled_input(TENON_INT32, {layer.batch}, some_length) : Value(),
          state(),
          is_lstm ? state() : Value(),
          is_lstm && draft.chance(0.2) ? draft.weights(dtype, {directions, 3 * layer.hidden})
                                       : Value()};
}

void write_recurrent(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const RecurrentLayer layer{.directions = draft.pick({1, 2}),
                             .features = draft.size(1, 20, 64),
                             .hidden = draft.size(1, 35, 128),
                             .length = draft.extent(1, 5, 16),
                             .batch = draft.or_empty(draft.extent(1, 7, 4)),
                             .is_batch_first = draft.chance(0.25)};
  const Values operands = recurrent_operands(draft, op, dtype, layer);
  OnnxAttributes attributes = recurrent_attributes(draft, op, layer.directions);
  attributes.push_back({"hidden_size", layer.hidden});
  attributes.push_back({"layout", layer.is_batch_first});
  const auto count = static_cast<size_t>(draft.number(1, op == "LSTM" ? 3 : 2));
  draft.outputs = draft.node_with_outputs(op, operands, attributes, std::vector(count, dtype));
}

}  // namespace

void add_product_generators(Generators& all) {
  all.push_back({"MatMul", "", write_projection});
  all.push_back({"MatMul", "", write_batched_product});
  all.push_back({"Gemm", "MatMul", write_gemm});
  all.push_back({"Det", "", write_determinant});
  all.push_back({"ScaledAttention", "", write_attention});
  all.push_back({"Attention", "", write_attention});
  all.push_back({"RotaryEmbedding", "", write_rotation});
  for (const char* op : {"LSTM", "GRU", "RNN"}) all.push_back({op, "", write_recurrent});
}

}  // namespace tenon::cli
