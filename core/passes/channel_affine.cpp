// Folds a constant scale and shift for each channel into the Conv, ConvTranspose or Gemm before it.
//
// The new weights are made by ordinary ops on constants, which fold as they are added.
#include <algorithm>

#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// x * scale + shift. Each is a list with an entry for each channel or one for all, or is null.
struct Affine {
  ValuePtr scale;
  ValuePtr shift;
};

ValuePtr reshape(Builder& builder, const ValuePtr& value, const Dims& dims) {
  return builder.add("Reshape", {value, Builder::integers(dims)});
}

/// Each node that a layer absorbs copies its weights and its list of sources, so a long chain would
/// take quadratic time and memory.
constexpr ptrdiff_t most_absorbed = 16;

/// Narrower floats are left alone: scaled weights could leave their range.
bool can_absorb(const Node& layer) {
  if (!is_one_of(layer, {"Conv", "ConvTranspose", "Gemm"})) return false;
  if (std::ranges::count(layer.sources, '+') >= most_absorbed) return false;
  const Facts& output = layer.outputs[0]->facts;
  const bool is_wide = output.dtype == TENON_FLOAT32 || output.dtype == TENON_FLOAT64;
  return is_wide && output.ranked && layer.inputs[1]->constant() &&
         layer.inputs[1]->constant()->count() > 0 &&
         (!layer.input(2) || layer.inputs[2]->constant());
}

/// A constant that, broadcast against `output`, varies along axis 1 alone and enlarges nothing.
bool is_per_channel(const ValuePtr& value, const Shape& output) {
  const Shape& shape = value->facts.shape;
  if (!value->constant() || shape.size() > output.size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_channel = axis + output.size() - shape.size() == 1;
    if (shape[axis] != 1 && !(is_channel && shape[axis] == output[1])) return false;
  }
  return true;
}

std::optional<Affine> of_batch_normalization(Builder& builder, const Node& node) {
  const Facts& input = node.inputs[0]->facts;
  const auto is_channel_list = [&](const ValuePtr& value) {
    return value->constant() && value->dtype() == input.dtype &&
           value->facts.shape == Shape{input.shape[1]};
  };
  if (node.attributes.flag("training_mode") || node.outputs.size() != 1 ||
      !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_channel_list)) {
    return std::nullopt;
  }
  const ValuePtr epsilon = Builder::scalar(input.dtype, node.attributes.real("epsilon"));
  const ValuePtr deviation = builder.add("Sqrt", {builder.add("Add", {node.inputs[4], epsilon})});
  const ValuePtr scale = builder.add("Div", {node.inputs[1], deviation});
  const ValuePtr scaled_mean = builder.add("Mul", {node.inputs[3], scale});
  return Affine{scale, builder.add("Sub", {node.inputs[2], scaled_mean})};
}

/// What the node does to its input `i`.
std::optional<Affine> as_affine(Builder& builder, const Node& node, size_t i) {
  if (node.is("BatchNormalization")) {
    return i == 0 ? of_batch_normalization(builder, node) : std::nullopt;
  }
  const ValuePtr& other = node.inputs[1 - i];
  if (!is_per_channel(other, node.inputs[i]->facts.shape)) return std::nullopt;
  const ValuePtr list = reshape(builder, other, {-1});
  return node.is("Mul") ? Affine{.scale = list} : Affine{.shift = list};
}

ValuePtr scaled_weights(Builder& builder, const Node& layer, const ValuePtr& scale) {
  const ValuePtr& weights = layer.inputs[1];
  const Dims& dims = weights->constant()->dims();
  if (layer.is("ConvTranspose")) {
    // The weights are [groups * inputs in a group, outputs in a group, taps...].
    const int64_t groups = layer.attributes.integer("group");
    const ValuePtr grouped = reshape(builder, weights, {groups, dims[0] / groups, dims[1], -1});
    const ValuePtr factors = reshape(builder, scale, {groups, 1, dims[1], 1});
    return reshape(builder, builder.add("Mul", {grouped, factors}), dims);
  }
  Dims along_outputs(dims.size(), 1);
  along_outputs[layer.is("Gemm") && !layer.attributes.flag("transB") ? 1 : 0] = -1;
  return builder.add("Mul", {weights, reshape(builder, scale, along_outputs)});
}

/// Changes a copy of the layer, and returns whether all its new operands are constants.
bool absorb(Builder& builder, Node& layer, const Affine& affine) {
  const Facts& output = layer.outputs[0]->facts;
  const ValuePtr channels = Builder::integers({output.shape[1].value()});
  ValuePtr bias = layer.input(2);
  if (layer.is("Gemm")) {
    const double beta = layer.attributes.real("beta");
    if (bias)
      bias = beta == 0 ? nullptr : builder.add("Mul", {bias, Builder::scalar(output.dtype, beta)});
    layer.attributes.set({"beta", 1.0});
  }
  if (affine.scale) {
    if (!is_finite_constant(affine.scale)) return false;
    const ValuePtr scale = builder.add("Expand", {affine.scale, channels});
    layer.inputs[1] = scaled_weights(builder, layer, scale);
    if (bias) bias = builder.add("Mul", {bias, scale});
  }
  if (affine.shift) {
    if (!is_finite_constant(affine.shift)) return false;
    const ValuePtr shift = builder.add("Expand", {affine.shift, channels});
    bias = bias ? builder.add("Add", {bias, shift}) : shift;
  }
  layer.inputs = {layer.inputs[0], layer.inputs[1], bias};
  return layer.inputs[1]->constant() && (!bias || bias->constant());
}

}  // namespace

Replacement fold_channel_affine(Rewriter& rewriter, Node& node) {
  if (!is_one_of(node, {"BatchNormalization", "Mul", "Add"})) return std::nullopt;
  for (const size_t i : {0, 1}) {
    const Node* producer = rewriter.producer(node.inputs[i]);
    if (producer == nullptr || rewriter.use_count(node.inputs[i]) != 1) continue;
    if (!can_absorb(*producer) || !node.inputs[i]->facts.shape[1].known()) continue;
    Node layer = *producer;
    const std::optional<Affine> affine = as_affine(rewriter, node, i);
    if (!affine || !absorb(rewriter, layer, *affine)) continue;
    layer.outputs = new_values(1);
    layer.sources += "+" + node.sources;
    return rewriter.add(std::move(layer));
  }
  return std::nullopt;
}

}  // namespace tenon::core
