// Reads a convolution's attributes and the dimensions of its weights.
#include "bolt/layers/convolution.hpp"

#include "bolt/layers/convolved_dims.hpp"
#include "common/expression/program.hpp"

namespace tenon::bolt {

std::string Convolution::refusal(const sdk::Node& node) {
  const sdk::Operand weights = node.input(1);
  if (node.input(0).dtype() != TENON_FLOAT32 || weights.dtype() != TENON_FLOAT32) {
    return "needs float32 operands";
  }
  if (!weights.is_constant() || (node.has_input(2) && !node.input(2).is_constant())) {
    return "needs constant weights and bias";
  }
  if (weights.rank() != 3 && weights.rank() != 4) return "needs one or two spatial axes";
  if (node.input(0).rank() != weights.rank()) return "needs an input of known rank";
  if (sdk::product(weights.dims()) == 0) return "needs weights that are not empty";
  return node.expression().empty() ? "" : common::expression_refusal(node.expression());
}

Convolution::Convolution(const sdk::Node& node)
    : transposed_(node.op() == "ConvTranspose"),
      window_(node),
      pads_to_same_size_(node.attribute<std::string>("auto_pad").starts_with("SAME")),
      has_output_shape_(!node.attributes<int64_t>("output_shape").empty()),
      output_padding_(node.attributes<int64_t>("output_padding")) {
  const sdk::Dims dims = node.input(1).dims();
  const auto groups = node.attribute<int64_t>("group");
  kernel_.assign(dims.begin() + 2, dims.end());
  channels_ = {dims[1] * groups, dims[0], groups};
  if (transposed_) std::swap(channels_.inputs, channels_.outputs);
}

bool Convolution::is_depthwise() const {
  return !transposed_ && channels_.groups > 1 && channels_.groups == channels_.inputs &&
         channels_.groups == channels_.outputs;
}

bool Convolution::is_pointwise() const {
  if (channels_.groups != 1 || sdk::product(kernel_) != 1) return false;
  const std::vector<int64_t> input(kernel_.size() + 2, 2);
  return geometry(input, output_dims(input)).is_pointwise();
}

bool Convolution::reads_plain_input() const {
  return !transposed_ && channels_.groups == 1 && channels_.inputs <= 4 &&
         sdk::product(kernel_) > 1;
}

std::vector<int64_t> Convolution::output_dims(sdk::Dims input) const {
  return convolved_dims(window_, pads_to_same_size_, input, channels_.outputs, kernel_);
}

Geometry Convolution::geometry(sdk::Dims input, sdk::Dims output) const {
  if (!transposed_) return Geometry::of(input[0], window_.resolve(input, output, kernel_));
  return Geometry::of(input[0], window_.resolve_transposed(input, output, kernel_, output_padding_,
                                                           has_output_shape_));
}

FilterView Convolution::filter(const sdk::Node& node) const {
  const sdk::Dims dims = node.input(1).dims();
  const int64_t taps = sdk::product(kernel_);
  FilterView view{.data = node.constant<float>(1).data(),
                  .group_stride = dims[0] / channels_.groups * dims[1] * taps,
                  .output_stride = dims[1] * taps,
                  .input_stride = taps,
                  .row_stride = kernel_columns(),
                  .column_stride = 1};
  if (transposed_) std::swap(view.output_stride, view.input_stride);
  return view;
}

}  // namespace tenon::bolt
