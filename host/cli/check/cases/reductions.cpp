// Cases for the ops that combine elements along axes: reductions, softmax, scans and norms.
#include <algorithm>
#include <cmath>

#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

/// The size of a sum of one random term for each element of these axes.
double sum_magnitude(const Shape& shape, const Integers& axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= std::ranges::max(at_axis(shape, axis).sizes);
  return std::sqrt(std::max<int64_t>(count, 1));
}

/// Products, and sums of squares in float16, must stay finite.
Spread reduction_spread(const std::string& op, tenon_dtype dtype) {
  if (op.ends_with("Prod")) return sdk::is_float(dtype) ? Spread{0.98, 1.02} : Spread{0.1, 0.12};
  if (op == "ReduceMax" || op == "ReduceMin") return {.has_nan = true};
  return {-0.5, 0.5};
}

void write_reduce(Draft& draft, const std::string& op) {
  draft.is_exact = op == "ReduceMax" || op == "ReduceMin";
  const bool needs_floats = op == "ReduceL2" || op == "ReduceLogSumExp";
  const tenon_dtype dtype = draft.dtype(needs_floats ? Domain::floats : Domain::numbers);
  const Shape shape = draft.shape(1, 5);
  Integers axes = {draft.axis(shape)};
  if (draft.chance(0.5)) {
    axes = draft.permutation(std::ssize(shape));
    axes.resize(static_cast<size_t>(draft.number(1, std::ssize(shape))));
  }
  const bool lists_axes = axes.size() < shape.size() || draft.chance(0.5);
  const Values operands = {draft.input(dtype, shape, reduction_spread(op, dtype)),
                           lists_axes ? draft.integers(axes) : Value()};
  draft.outputs = {draft.node(op, operands, {{"keepdims", !draft.chance(0.5)}})};
  if (op == "ReduceSum" || op == "ReduceProd") draft.magnitude = sum_magnitude(shape, axes) / 2;
}

Shape image_shape(Draft& draft, int64_t channels) {
  const Shape shape = {draft.batch(), channels, draft.extent(2, 9, 28), draft.extent(2, 9, 28)};
  return draft.chance(0.2) ? Shape{shape[0], channels, shape[2] * 3} : shape;
}

void write_global_pool(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Shape shape = image_shape(draft, draft.size(1, 40, 128));
  draft.outputs = {draft.node(op, {draft.input(dtype, shape)})};
}

/// Few different values, so that there are ties.
void write_arg_reduce(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.any_dtype(Domain::numbers);
  const Shape shape = draft.shape(1, 4);
  const auto few = [&](size_t, size_t) { return draft.number(-2, 5); };
  const Value x = draft.chance(0.5) ? draft.filled_input(dtype, shape, few)
                                    : draft.input(dtype, shape, {.has_nan = true});
  const OnnxAttributes attributes = {{"axis", draft.axis(shape)},
                                     {"keepdims", draft.chance(0.5)},
                                     {"select_last_index", draft.chance(0.5)}};
  draft.outputs = {draft.node(op, {x}, attributes, TENON_INT64)};
}

/// Large inputs overflow a kernel that does not subtract the maximum.
void write_softmax(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Shape shape = draft.shape(1, 4);
  const Value x = draft.input(dtype, shape, draft.chance(0.25) ? Spread{92, 100} : Spread{-4, 4});
  draft.outputs = {draft.node(op, {x}, {{"axis", draft.axis(shape)}})};
  if (op == "Softmax") draft.magnitude = 0;
}

void write_scan(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::numbers);
  const Shape shape = draft.shape(1, 4);
  const int64_t axis = draft.axis(shape);
  const Values operands = {draft.input(dtype, shape, reduction_spread(op, dtype)),
                           draft.scalar(TENON_INT64, static_cast<double>(axis))};
  if (op == "CumProd") draft.require_opset(26);
  draft.outputs = {
      draft.node(op, operands, {{"exclusive", draft.chance(0.4)}, {"reverse", draft.chance(0.4)}})};
}

/// Of only two or three elements, the variance would often be too small to divide by.
void write_layer_norm(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  Integers inner = {draft.size(6, draft.pick({70, 20, 600}), 384)};
  if (draft.chance(0.2)) inner.insert(inner.begin(), draft.number(1, 3));
  Shape shape = {draft.batch(), draft.extent(1, 9, 128)};
  shape.erase(shape.begin(), shape.begin() + draft.pick({0, 1, 2}));
  Values operands = {draft.input(dtype, shape + Shape(inner.begin(), inner.end()), {-1, 3}),
                     draft.weights(dtype, inner)};
  std::vector<tenon_dtype> results = {dtype};
  if (op == "LayerNormalization") {
    if (!draft.chance(0.3)) operands.push_back(draft.weights(dtype, inner));
    if (draft.chance(0.2)) results.insert(results.end(), 2, TENON_FLOAT32);
  }
  const OnnxAttributes attributes = {{"axis", -std::ssize(inner)},
                                     {"epsilon", draft.pick({1e-5F, 0.1F})}};
  draft.outputs = draft.node_with_outputs(op, operands, attributes, results);
}

void write_channel_norm(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const int64_t groups = draft.size(1, 4, 8);
  const int64_t channels = groups * draft.size(1, 9, 8);
  Values operands = {draft.input(dtype, image_shape(draft, channels)),
                     draft.weights(dtype, {channels}), draft.weights(dtype, {channels})};
  OnnxAttributes attributes = {{"epsilon", draft.pick({1e-3F, 0.1F})}};
  if (op == "GroupNormalization") attributes.push_back({"num_groups", groups});
  if (op == "BatchNormalization") {
    operands.push_back(draft.weights(dtype, {channels}));
    operands.push_back(draft.constant(dtype, {channels}, {0.5, 2}));
  }
  draft.outputs = {draft.node(op, operands, attributes)};
}

void write_lrn(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Value x = draft.input(dtype, image_shape(draft, draft.size(1, 20, 64)));
  draft.outputs = {draft.node(op, {x}, {{"size", draft.pick({5, 3, 1, 4})}, {"alpha", 0.3F}})};
}

}  // namespace

void add_reduction_generators(Generators& all) {
  for (const char* op : {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd",
                         "ReduceSumSquare", "ReduceL1", "ReduceL2", "ReduceLogSumExp"}) {
    all.push_back({op, "Reduce", write_reduce});
  }
  for (const char* op : {"GlobalAveragePool", "GlobalMaxPool"}) {
    all.push_back({op, "Reduce", write_global_pool});
  }
  for (const char* op : {"ArgMax", "ArgMin"}) all.push_back({op, "ArgReduce", write_arg_reduce});
  for (const char* op : {"Softmax", "LogSoftmax"}) all.push_back({op, "Softmax", write_softmax});
  for (const char* op : {"CumSum", "CumProd"}) all.push_back({op, "", write_scan});
  for (const char* op : {"LayerNormalization", "RMSNormalization"}) {
    all.push_back({op, "", write_layer_norm});
  }
  for (const char* op : {"BatchNormalization", "InstanceNormalization", "GroupNormalization"}) {
    all.push_back({op, "", write_channel_norm});
  }
  all.push_back({"LRN", "", write_lrn});
}

}  // namespace tenon::cli
