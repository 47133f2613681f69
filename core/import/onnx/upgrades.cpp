// Restates the calls of old opsets with each op's newest version.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "core/import/onnx/conversions.hpp"

namespace tenon::core::onnx {
namespace {

void set_default(Call& call, Attribute attribute) {
  if (!call.attributes.has(attribute.name)) call.attributes.set(std::move(attribute));
}

/// Does nothing if the attribute is absent.
void move_integers_to_input(Call& call, std::string_view name, size_t index) {
  if (!call.attributes.has(name)) return;
  call.set_input(index, Builder::integers(call.attributes.integers(name)));
  call.attributes.erase(name);
}

/// For a list that means the same when it is empty as when it is absent.
void move_optional_integers_to_input(Call& call, std::string_view name, size_t index) {
  if (call.attributes.integers(name).empty()) call.attributes.erase(name);
  move_integers_to_input(call, name, index);
}

/// The scalar gets the dtype of input 0.
void move_real_to_input(Call& call, std::string_view name, size_t index) {
  if (!call.attributes.has(name)) return;
  const DType dtype = call.input(0)->dtype();
  const bool is_float = sdk::is_float(dtype);
  ValuePtr scalar = Builder::scalar(is_float ? dtype : TENON_FLOAT64, call.attributes.real(name));
  if (!is_float) scalar = call.builder.add("Cast", {scalar}, {{"to", int64_t{dtype}}});
  call.set_input(index, std::move(scalar));
  call.attributes.erase(name);
}

ValuePtr reshape(Builder& builder, const ValuePtr& value, const Dims& dims) {
  return builder.add("Reshape", {value, Builder::integers(dims)});
}

/// Runs the call on input 0 as a matrix whose columns are its axes from `axis` on.
Values add_flattened(Call& call, int64_t axis) {
  Builder& builder = call.builder;
  const ValuePtr shape = builder.add("Shape", {call.input(0)});
  call.inputs[0] = builder.add("Flatten", {call.input(0)}, {{"axis", axis}});
  return {builder.add("Reshape", {call.add()[0], shape}, {{"allowzero", 1}})};
}

/// Pads the shape of input 1 with ones, so that it starts at `axis` of input 0.
void align_second_input(Call& call, int64_t axis) {
  const Facts& first = call.input(0)->facts;
  const Facts& second = call.input(1)->facts;
  if (!first.ranked || !second.ranked) {
    unsupported("broadcasting along an axis, as opset {} does, needs known ranks", call.opset);
  }
  const int64_t rank = std::ssize(first.shape);
  if (axis < -rank || axis > rank) invalid("axis {} is out of range for rank {}", axis, rank);
  const int64_t missing = (axis < 0 ? -axis : rank - axis) - std::ssize(second.shape);
  if (missing <= 0) return;
  Dims axes(static_cast<size_t>(missing));
  std::iota(axes.begin(), axes.end(), std::ssize(second.shape));
  call.inputs[1] = call.builder.add("Unsqueeze", {call.inputs[1], Builder::integers(axes)});
}

/// Whether every axis after this one has a single element.
bool is_innermost(const Facts& facts, int64_t axis) {
  if (axis == -1) return true;
  const int64_t rank = std::ssize(facts.shape);
  if (!facts.ranked || axis < -rank || axis >= rank) return false;
  const auto after = facts.shape.begin() + (axis < 0 ? axis + rank : axis) + 1;
  return std::all_of(after, facts.shape.end(), [](Dim dim) { return dim == 1; });
}

void rename_mode(Call& call, std::string_view old_name, std::string_view new_name) {
  if (call.attributes.has("mode") && call.attributes.string("mode") == old_name) {
    call.attributes.set({"mode", new_name});
  }
}

/// With align_corners, PyTorch means the last sample to fall on the last pixel. ONNX spreads the
/// samples over the length before it is truncated, so a fractional scale is restated as sizes.
void align_corners_as_pytorch_does(Call& call) {
  const bool aligns = call.attributes.strings("coordinate_transformation_mode") ==
                      std::vector<std::string>{"align_corners"};
  if (!aligns || call.attributes.has("axes") || call.inputs.size() < 3 || !call.inputs[2]) return;
  const TensorPtr scales = call.inputs[2]->constant();
  Dims axes;
  std::vector<double> factors;
  for (size_t axis = 0; scales && axis < scales->count(); ++axis) {
    if (scales->real(axis) == 1) continue;
    axes.push_back(static_cast<int64_t>(axis));
    factors.push_back(scales->real(axis));
  }
  if (std::all_of(factors.begin(), factors.end(), [](double x) { return x == std::floor(x); }))
    return;

  Builder& builder = call.builder;
  ValuePtr sizes =
      builder.add("Gather", {builder.add("Shape", {call.input(0)}), Builder::integers(axes)});
  sizes = builder.add("Cast", {sizes}, {{"to", int{TENON_FLOAT32}}});
  sizes = builder.add(
      "Mul", {sizes, make_constant(Tensor::of_reals(TENON_FLOAT32, {std::ssize(axes)}, factors))});
  sizes = builder.add("Cast", {sizes}, {{"to", int{TENON_INT64}}});
  call.inputs = {call.input(0), nullptr, nullptr, sizes};
  call.attributes.set({"axes", axes});
}

/// Upsample, and Resize in opset 10, which take scales alone and align the first corner.
ValuePtr add_asymmetric_resize(Call& call, const ValuePtr& input, const ValuePtr& scales,
                               std::string_view nearest_mode) {
  if (call.inputs.size() > 2) invalid("it has {} inputs but takes at most 2", call.inputs.size());
  Attributes attributes = call.attributes;
  attributes.set({"coordinate_transformation_mode", "asymmetric"});
  attributes.set({"nearest_mode", nearest_mode});
  return call.builder.add("Resize", {input, nullptr, scales}, std::move(attributes));
}

/// Whether any of the scales can be below 1, and whether any can be above.
std::pair<bool, bool> directions_of(const TensorPtr& scales) {
  bool shrinks = !scales;
  bool grows = !scales;
  for (size_t i = 0; scales && i < scales->count(); ++i) {
    shrinks = shrinks || scales->real(i) < 1;
    grows = grows || scales->real(i) > 1;
  }
  return {shrinks, grows};
}

/// The nearest element is rounded up along axes that shrink, and down along those that grow.
ValuePtr add_resize_10(Call& call) {
  const ValuePtr& input = call.input(0);
  const ValuePtr& scales = call.input(1);
  const auto [shrinks, grows] = directions_of(scales->constant());
  const bool is_nearest =
      !call.attributes.has("mode") || call.attributes.string("mode") == "nearest";
  if (!is_nearest || !shrinks) return add_asymmetric_resize(call, input, scales, "floor");
  if (!grows) return add_asymmetric_resize(call, input, scales, "ceil");
  const ValuePtr one = Builder::scalar(TENON_FLOAT32, 1);
  const ValuePtr shrunk =
      add_asymmetric_resize(call, input, call.builder.add("Min", {scales, one}), "ceil");
  return add_asymmetric_resize(call, shrunk, call.builder.add("Max", {scales, one}), "floor");
}

}  // namespace

Values upgrade_axes(Call& call) {
  move_optional_integers_to_input(call, "axes", 1);
  return call.add();
}

Values upgrade_batch_normalization(Call& call) {
  if (std::find(call.wanted.begin() + 1, call.wanted.end(), true) != call.wanted.end()) {
    unsupported("its training outputs are not supported before opset 14");
  }
  const bool per_channel = !call.attributes.has("spatial") || call.attributes.flag("spatial");
  call.attributes.erase("spatial");
  call.attributes.erase("is_test");
  if (per_channel) return call.add();
  // Each element of a sample has its own statistics, and so counts as a channel.
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    call.inputs[i] = reshape(call.builder, call.input(i), {-1});
  }
  return add_flattened(call, 1);
}

Values upgrade_broadcast(Call& call) {
  Attributes& attributes = call.attributes;
  if (attributes.has("broadcast") && attributes.flag("broadcast") && attributes.has("axis")) {
    align_second_input(call, attributes.integer("axis"));
  }
  attributes.erase("broadcast");
  attributes.erase("axis");
  return call.add();
}

Values upgrade_clip(Call& call) {
  move_real_to_input(call, "min", 1);
  move_real_to_input(call, "max", 2);
  return call.add();
}

Values upgrade_concat(Call& call) {
  set_default(call, {"axis", 1});
  return call.add();
}

Values upgrade_dft(Call& call) {
  set_default(call, {"axis", 1});
  call.set_input(2, Builder::integer(call.attributes.integer("axis")));
  call.attributes.erase("axis");
  return call.add();
}

Values upgrade_dropout(Call& call) {
  call.attributes.erase("is_test");
  call.attributes.erase("ratio");
  Values outputs = call.add();
  if (call.opset < 10 && outputs.size() > 1 && outputs[1]) {
    outputs[1] = call.builder.add("Cast", {outputs[1]}, {{"to", int64_t{outputs[0]->dtype()}}});
  }
  return outputs;
}

Values upgrade_grid_sample(Call& call) {
  rename_mode(call, "bilinear", "linear");
  rename_mode(call, "bicubic", "cubic");
  return call.add();
}

/// The scale and the bias have an element for each group, not for each channel.
Values upgrade_group_normalization(Call& call) {
  Builder& builder = call.builder;
  const int64_t groups = call.attributes.integer("num_groups");
  if (groups <= 0) invalid("num_groups is {} but must be positive", groups);
  const ValuePtr channels = builder.add("Shape", {call.input(0)}, {{"start", 1}, {"end", 2}});
  const ValuePtr group_size = builder.add("Div", {channels, Builder::integers({groups})});
  for (const size_t i : {1, 2}) {
    const ValuePtr column = reshape(builder, call.input(i), {groups, 1});
    call.inputs[i] = reshape(builder, builder.add("Expand", {column, group_size}), {-1});
  }
  return call.add();
}

Values upgrade_pad(Call& call) {
  move_integers_to_input(call, "pads", 1);
  move_real_to_input(call, "value", 2);
  return call.add();
}

/// A list of slopes has one for each channel.
Values upgrade_prelu(Call& call) {
  const Facts& input = call.input(0)->facts;
  const bool has_channels = !input.ranked || input.shape.size() > 1;
  if (has_channels && call.input(1)->facts.shape.size() == 1) align_second_input(call, 1);
  return call.add();
}

Values upgrade_recurrent(Call& call) {
  call.attributes.erase("output_sequence");
  return call.add();
}

Values upgrade_reshape(Call& call) {
  move_integers_to_input(call, "shape", 1);
  return call.add();
}

Values upgrade_roi_align(Call& call) {
  set_default(call, {"coordinate_transformation_mode", "output_half_pixel"});
  return call.add();
}

Values upgrade_scatter(Call& call) {
  call.op = "ScatterElements";
  return call.add();
}

Values upgrade_selu(Call& call) {
  set_default(call, {"alpha", 1.6732});
  set_default(call, {"gamma", 1.0507});
  return call.add();
}

Values upgrade_slice(Call& call) {
  move_integers_to_input(call, "starts", 1);
  move_integers_to_input(call, "ends", 2);
  move_optional_integers_to_input(call, "axes", 3);
  return call.add();
}

/// Softmax, LogSoftmax and Hardmax work on all the axes from `axis` on together.
Values upgrade_softmax(Call& call) {
  set_default(call, {"axis", 1});
  const int64_t axis = call.attributes.integer("axis");
  if (is_innermost(call.input(0)->facts, axis)) return call.add();
  call.attributes.set({"axis", 1});
  return add_flattened(call, axis);
}

Values upgrade_split(Call& call) {
  move_optional_integers_to_input(call, "split", 1);
  const bool has_sizes = call.inputs.size() > 1 && call.inputs[1];
  if (!has_sizes) set_default(call, {"num_outputs", call.wanted.size()});
  return call.add();
}

Values upgrade_top_k(Call& call) {
  move_integers_to_input(call, "k", 1);
  return call.add();
}

Values upgrade_upsample(Call& call) {
  if (call.opset < 7) unsupported("it is not supported before opset 7");
  if (call.opset < 9) {
    const std::vector<double>& scales = call.attributes.reals("scales");
    call.set_input(1, make_constant(Tensor::of_reals(TENON_FLOAT32, {std::ssize(scales)}, scales)));
    call.attributes.erase("scales");
  }
  rename_mode(call, "bilinear", "linear");
  return {add_asymmetric_resize(call, call.input(0), call.input(1), "floor")};
}

Values convert_resize(Call& call) {
  if (call.opset < 11) return {add_resize_10(call)};
  // Opset 11 has no way to omit the region or the scales but an empty tensor, and the habit stays.
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    const ValuePtr& input = call.inputs[i];
    if (input && input->facts.ranked && product(input->facts.shape) == 0) call.inputs[i] = nullptr;
  }
  if (call.producer == "pytorch") align_corners_as_pytorch_does(call);
  return call.add();
}

}  // namespace tenon::core::onnx
