// What a Conv or ConvTranspose node says before any input shape is known.
#pragma once

#include <tenon/sdk/node.hpp>
#include <tenon/sdk/window.hpp>

#include <string>
#include <vector>

#include "bolt/geometry.hpp"

namespace tenon::bolt {

struct Channels {
  int64_t inputs;
  int64_t outputs;
  int64_t groups;
};

/// Weights as they lie in the model, seen through strides.
struct FilterView {
  int64_t offset(int64_t group, int64_t output, int64_t input, int64_t row, int64_t column) const {
    return group * group_stride + output * output_stride + input * input_stride + row * row_stride +
           column * column_stride;
  }

  const float* data;
  int64_t group_stride;
  int64_t output_stride;
  int64_t input_stride;
  int64_t row_stride;
  int64_t column_stride;
};

class Convolution {
 public:
  /// Why bolt cannot run the node; empty if it can, which the constructor requires.
  static std::string refusal(const sdk::Node& node);
  explicit Convolution(const sdk::Node& node);

  const Channels& channels() const { return channels_; }
  bool is_transposed() const { return transposed_; }
  size_t rank() const { return kernel_.size() + 2; }
  int64_t kernel_rows() const { return kernel_.size() == 2 ? kernel_.front() : 1; }
  int64_t kernel_columns() const { return kernel_.back(); }

  bool is_depthwise() const;
  /// Whether it is 1x1 with no groups, strides or padding, whatever the input's size.
  bool is_pointwise() const;
  /// With so few channels, a block would be mostly padding.
  bool reads_plain_input() const;

  /// For Conv.
  std::vector<int64_t> output_dims(sdk::Dims input) const;
  Geometry geometry(sdk::Dims input, sdk::Dims output) const;

  FilterView filter(const sdk::Node& node) const;

 private:
  bool transposed_;
  sdk::Window window_;
  std::vector<int64_t> kernel_;
  Channels channels_;
  bool pads_to_same_size_;
  bool has_output_shape_;
  std::vector<int64_t> output_padding_;
};

}  // namespace tenon::bolt
