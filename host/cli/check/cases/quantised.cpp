// Cases for quantised nodes and for the ops that make or multiply 8-bit integers.
//
// Scales are powers of two, so that `reference` computes exactly in floats and a kernel must round
// to the same integers.
#include <algorithm>

#include "cli/check/cases/generators.hpp"
#include "cli/check/cases/window.hpp"

namespace tenon::cli {
namespace {

tenon_dtype any_byte(Draft& draft) {
  return draft.chance(0.4) ? TENON_INT8 : TENON_UINT8;
}

/// The kernel's, which must be one of these.
tenon_dtype dtype_among(Draft& draft, std::initializer_list<tenon_dtype> allowed) {
  const tenon_dtype dtype = draft.dtype(Domain::numbers);
  if (std::ranges::find(allowed, dtype) == allowed.end()) throw Unsuited();
  return dtype;
}

double middle_of(tenon_dtype dtype) {
  return dtype == TENON_INT8 ? 0 : 128;
}

/// Draft multiplies an integer's spread by ten.
Spread bytes_within(tenon_dtype dtype, double distance) {
  return {(middle_of(dtype) - distance) / 10, (middle_of(dtype) + distance) / 10};
}

Value byte_input(Draft& draft, tenon_dtype dtype, const Shape& shape) {
  return draft.input(dtype, shape, bytes_within(dtype, 127.9));
}

Value any_zero_point(Draft& draft, tenon_dtype dtype) {
  return draft.scalar(dtype, middle_of(dtype) + static_cast<double>(draft.number(-40, 40)));
}

/// Its values are near 1.
Value dequantised_input(Draft& draft, const Shape& shape) {
  const tenon_dtype dtype = any_byte(draft);
  const Values operands = {byte_input(draft, dtype, shape),
                           draft.scalar(TENON_FLOAT32, draft.pick({0x1p-6, 0x1p-7})),
                           any_zero_point(draft, dtype)};
  return draft.node("DequantizeLinear", operands, {}, TENON_FLOAT32);
}

void set_result(Draft& draft, Value real, tenon_dtype dtype) {
  draft.outputs = {real};
  if (dtype == TENON_FLOAT32) return;
  if (draft.chance(0.3)) real = draft.node("Relu", {real});
  const Values operands = {real, draft.scalar(TENON_FLOAT32, 0x1p-5), any_zero_point(draft, dtype)};
  draft.outputs = {draft.node("QuantizeLinear", operands, {}, dtype)};
}

/// The integers, then a zero point and a scale for all or for each index of `axis`.
Values byte_weights(Draft& draft, const Integers& dims, int64_t axis) {
  const tenon_dtype dtype = any_byte(draft);
  const Integers list = draft.chance(0.5) ? Integers() : Integers{at_axis(dims, axis)};
  return {draft.constant(dtype, dims, bytes_within(dtype, draft.pick({40.0, 70.0, 127.9}))),
          draft.constant(dtype, list, bytes_within(dtype, draft.pick({0.0, 20.0}))),
          draft.constant(TENON_FLOAT32, list, {0x1p-9, 0x1p-9})};
}

Value dequantised_weights(Draft& draft, const Integers& dims, int64_t axis) {
  const Values parts = byte_weights(draft, dims, axis);
  return draft.node("DequantizeLinear", {parts[0], parts[2], parts[1]}, {{"axis", axis}},
                    TENON_FLOAT32);
}

Value exact_bias(Draft& draft, int64_t count) {
  std::vector<double> elements;
  for (const int64_t each : draft.numbers(static_cast<size_t>(count), -99, 99)) {
    elements.push_back(static_cast<double>(each) / 64);
  }
  return draft.list(TENON_FLOAT32, elements);
}

void set_sums(Draft& draft, const std::string& op, const Shape& shape, const Values& weights,
              const OnnxAttributes& attributes) {
  const tenon_dtype dtype = any_byte(draft);
  const Values operands = {byte_input(draft, dtype, shape), weights[0],
                           draft.chance(0.3) ? Value() : byte_input(draft, dtype, {}), weights[1]};
  draft.outputs = {draft.node(op, operands, attributes, dtype_among(draft, {TENON_INT32}))};
}

template <Channels (*choose)(Draft&)>
void write_integer_conv(Draft& draft, const std::string& op) {
  const Window window(draft);
  const auto [groups, inputs, outputs] = choose(draft);
  OnnxAttributes attributes = window.attributes(draft);
  attributes.push_back({"group", groups});
  const Integers filter = window.filter(groups * outputs, inputs);
  const Shape shape = Shape{draft.batch(), groups * inputs} + window.image;
  if (op != "Conv") return set_sums(draft, op, shape, byte_weights(draft, filter, 0), attributes);
  const Values operands = {dequantised_input(draft, shape), dequantised_weights(draft, filter, 0),
                           draft.chance(0.3) ? Value() : exact_bias(draft, filter[0])};
  set_result(draft, draft.node(op, operands, attributes),
             dtype_among(draft, {TENON_UINT8, TENON_INT8, TENON_FLOAT32}));
}

void write_quantised_residual(Draft& draft, const std::string& /*op*/) {
  const tenon_dtype dtype = dtype_among(draft, {TENON_UINT8, TENON_INT8});
  const Window window(draft, 2);
  const auto [groups, inputs, outputs] = dense_channels(draft);
  OnnxAttributes attributes = window.attributes();
  attributes.push_back({"group", groups});
  const Integers filter = window.filter(groups * outputs, inputs);
  const Extent batch = draft.batch();
  const Values operands = {dequantised_input(draft, Shape{batch, groups * inputs} + window.image),
                           dequantised_weights(draft, filter, 0), exact_bias(draft, filter[0])};
  const Value scale = draft.scalar(TENON_FLOAT32, 0x1p-4);
  const Value zero_point = any_zero_point(draft, dtype);
  Value result = draft.node("Conv", operands, attributes);
  result = draft.node("QuantizeLinear", {result, scale, zero_point}, {}, dtype);
  result = draft.node("DequantizeLinear", {result, scale, zero_point}, {}, TENON_FLOAT32);
  const Value residual = dequantised_input(draft, Shape{batch, filter[0]} + window.positions());
  set_result(draft, draft.node("Add", {result, residual}), dtype);
}

void write_quantised_picture(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = dtype_among(draft, {TENON_UINT8, TENON_INT8});
  const Shape shape = {draft.batch(), 3, draft.extent(1, 60, 224), draft.extent(1, 60, 224)};
  const Values operands = {draft.input(TENON_FLOAT32, shape), draft.scalar(TENON_FLOAT32, 0x1p-6),
                           any_zero_point(draft, dtype)};
  draft.outputs = {draft.node(op, operands, {}, dtype)};
}

void write_integer_linear(Draft& draft, const std::string& op) {
  const Integers dims = {draft.size(1, 200, 256), draft.size(1, 150, 256)};
  Shape shape = {draft.or_empty(draft.extent(1, 40, 128)), dims[0]};
  if (draft.chance(0.4)) shape = Shape{draft.batch()} + shape;
  if (op == "MatMulInteger") return set_sums(draft, op, shape, byte_weights(draft, dims, 1), {});
  const tenon_dtype dtype = dtype_among(draft, {TENON_UINT8, TENON_INT8, TENON_FLOAT32});
  const bool is_dynamic = dtype == TENON_FLOAT32 && !draft.chance(0.3);
  Value result;
  if (is_dynamic) {
    const Values weights = byte_weights(draft, dims, 1);
    result = draft.node("com.microsoft::DynamicQuantizeMatMul",
                        {draft.input(dtype, shape), weights[0], weights[2], weights[1]});
  } else {
    result = draft.node("MatMul",
                        {dequantised_input(draft, shape), dequantised_weights(draft, dims, 1)});
  }
  if (!draft.chance(0.3)) result = draft.node("Add", {result, exact_bias(draft, dims[1])});
  set_result(draft, result, dtype);
}

void write_dynamic_quantise(Draft& draft, const std::string& op) {
  const Value x = draft.input(TENON_FLOAT32, draft.shape(1, 4), {draft.pick({-2.0, 1.0}), 3});
  draft.outputs = draft.node_with_outputs(op, {x}, {}, {TENON_UINT8, TENON_FLOAT32, TENON_UINT8});
  draft.is_exact = true;
}

void write_quantised_arithmetic(Draft& draft, const std::string& op) {
  const Shape shape = draft.shape(1, 4);
  Values operands = {
      dequantised_input(draft, shape),
      dequantised_input(draft, draft.chance(0.5) ? draft.broadcast_to(shape) : shape)};
  if (draft.chance(0.5)) std::swap(operands[0], operands[1]);
  set_result(draft, draft.node(op, operands), dtype_among(draft, {TENON_UINT8, TENON_INT8}));
}

void write_quantised_activation(Draft& draft, const std::string& op) {
  const Value x = dequantised_input(draft, draft.shape(1, 4));
  const tenon_dtype dtype = dtype_among(draft, {TENON_UINT8, TENON_INT8, TENON_FLOAT32});
  set_result(draft, draft.node(op, {x}), dtype);
}

/// A mean or an interpolation may be a tie that no float holds, and then rounds either way.
void write_quantised_resampling(Draft& draft, const std::string& op) {
  const Window window(draft);
  const Value x =
      dequantised_input(draft, Shape{draft.batch(), draft.size(1, 70, 64)} + window.image);
  Values operands = {x};
  OnnxAttributes attributes;
  if (op == "AveragePool") {
    attributes = window.attributes(draft);
    attributes.push_back({"kernel_shape", window.kernel});
    attributes.push_back({"ceil_mode", draft.chance(0.3)});
    attributes.push_back({"count_include_pad", draft.chance(0.5)});
  } else if (op == "Resize") {
    std::vector<double> scales(2 + window.image.size(), draft.pick({2.0, 1.5, 3.0}));
    scales[0] = scales[1] = 1;
    operands = {x, Value(), draft.list(TENON_FLOAT32, scales)};
    attributes = {{"mode", draft.pick({"linear", "cubic"})}};
  }
  set_result(draft, draft.node(op, operands, attributes),
             dtype_among(draft, {TENON_UINT8, TENON_INT8}));
  draft.sampling_error = 1;
}

void write_byte_search(Draft& draft, const std::string& op) {
  const Shape shape = {draft.batch(), draft.size(1, 40, 21), draft.size(1, 40, 256)};
  const OnnxAttributes attributes = {{"axis", draft.pick({1, -1})},
                                     {"select_last_index", draft.chance(0.5)}};
  draft.outputs = {draft.node(op, {dequantised_input(draft, shape)}, attributes, TENON_INT64)};
}

}  // namespace

void add_quantised_generators(Generators& all) {
  for (const char* op : {"Conv", "ConvInteger"}) {
    all.push_back({op, "", write_integer_conv<dense_channels>});
    all.push_back({op, "", write_integer_conv<depthwise_channels>});
  }
  all.push_back({"", "Subgraph", write_quantised_residual});
  all.push_back({"QuantizeLinear", "Elementwise", write_quantised_picture});
  all.push_back({"Linear", "", write_integer_linear});
  all.push_back({"MatMulInteger", "", write_integer_linear});
  all.push_back({"DynamicQuantizeLinear", "", write_dynamic_quantise});
  for (const char* op : {"Add", "Sub", "Mul"}) all.push_back({op, "", write_quantised_arithmetic});
  for (const char* op : {"Abs", "Neg", "Relu"}) {
    all.push_back({op, "Elementwise", write_quantised_activation});
  }
  all.push_back({"AveragePool", "Pool", write_quantised_resampling});
  all.push_back({"GlobalAveragePool", "Reduce", write_quantised_resampling});
  all.push_back({"Resize", "", write_quantised_resampling});
  for (const char* op : {"ArgMax", "ArgMin"}) all.push_back({op, "ArgReduce", write_byte_search});
}

}  // namespace tenon::cli
