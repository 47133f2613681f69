// The geometry of the sliding window in Conv, ConvTranspose and Pool.
#pragma once

#include <tenon/sdk/node.hpp>
#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace tenon::sdk {

/// One spatial axis. Tap t of output position o reads input o * stride - pad_begin + t * dilation.
/// In ConvTranspose the same formula leads from an input position to an output position.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  /// The distance that the taps cover.
  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

/// The window attributes of a node, which shapes turn into geometry.
class Window {
 public:
  explicit Window(const Node& node)
      : strides_(node.attributes<int64_t>("strides")),
        dilations_(node.attributes<int64_t>("dilations")),
        pads_(node.attributes<int64_t>("pads")),
        auto_pad_(node.attribute<std::string>("auto_pad")) {}

  int64_t stride(size_t axis) const { return strides_.empty() ? 1 : strides_[axis]; }
  int64_t dilation(size_t axis) const { return dilations_.empty() ? 1 : dilations_[axis]; }

  /// For Conv and Pool. `input` and `output` are whole shapes; `kernel` has the spatial axes alone.
  std::vector<WindowAxis> resolve(Dims input, Dims output, Dims kernel) const {
    std::vector<WindowAxis> axes = stated(input, output, kernel);
    if (!auto_pad_.starts_with("SAME")) return axes;
    for (WindowAxis& axis : axes) {
      const int64_t total = (axis.output - 1) * axis.stride + axis.span() - axis.input;
      share_padding(axis, std::max<int64_t>(total, 0));
    }
    return axes;
  }

  /// For ConvTranspose, whose pads crop the output.
  std::vector<WindowAxis> resolve_transposed(Dims input, Dims output, Dims kernel,
                                             Dims output_padding, bool has_output_shape) const {
    std::vector<WindowAxis> axes = stated(input, output, kernel);
    if (!auto_pad_.starts_with("SAME") && !has_output_shape) return axes;
    for (size_t i = 0; i < axes.size(); ++i) {
      WindowAxis& axis = axes[i];
      const int64_t extra = output_padding.empty() ? 0 : output_padding[i];
      const int64_t total = (axis.input - 1) * axis.stride + axis.span() + extra - axis.output;
      share_padding(axis, std::max<int64_t>(total, 0));
    }
    return axes;
  }

 private:
  std::vector<WindowAxis> stated(Dims input, Dims output, Dims kernel) const {
    const size_t rank = kernel.size();
    const bool padded = !pads_.empty() && auto_pad_ == "NOTSET";
    std::vector<WindowAxis> axes(rank);
    for (size_t i = 0; i < rank; ++i) {
      axes[i] = {input[i + 2], output[i + 2], kernel[i], stride(i), dilation(i)};
      axes[i].pad_begin = padded ? pads_[i] : 0;
      axes[i].pad_end = padded ? pads_[i + rank] : 0;
    }
    return axes;
  }

  /// An odd one out goes to the end for SAME_UPPER, else to the beginning.
  void share_padding(WindowAxis& axis, int64_t total) const {
    axis.pad_begin = auto_pad_ == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
  }

  std::vector<int64_t> strides_;
  std::vector<int64_t> dilations_;
  std::vector<int64_t> pads_;
  std::string auto_pad_;
};

}  // namespace tenon::sdk
