// A convolution as Conv and ConvTranspose both run it: its weights, and its plan for one shape.
#pragma once

#include <tenon/sdk/context.hpp>

#include <functional>
#include <memory>

#include "common/expression/epilogue.hpp"
#include "common/weight_buffer.hpp"
#include "cpu/dense/conv/algorithm.hpp"
#include "cpu/dense/conv/estimate.hpp"
#include "cpu/dense/scratch.hpp"

namespace tenon::cpu {

/// The terms that Conv and ConvTranspose share. Returns false if it declines the node.
bool accept_convolution(const sdk::Node& node, sdk::Offer& offer);

/// The hint shapes of an accepted node. Where the model leaves the rank of an image unknown, its
/// hint need not match the weights, and one image of a middling size is assumed.
struct LikeliestDims {
  explicit LikeliestDims(const sdk::Node& node);

  sdk::Dims weights;
  std::vector<int64_t> input;
  std::vector<int64_t> output;
};

/// A node's attributes, which turn shapes into a ConvShape.
class ConvGeometry {
 public:
  explicit ConvGeometry(const sdk::Node& node)
      : window_(node), groups_(node.attribute<int64_t>("group")) {}

  ConvShape shape(sdk::Dims input, sdk::Dims weights, sdk::Dims output) const {
    return {input[0], groups_, weights, window_.resolve(input, output, weights.subspan(2))};
  }

  ConvShape likeliest_shape(const sdk::Node& node) const {
    const LikeliestDims dims(node);
    return shape(dims.input, dims.weights, dims.output);
  }

 private:
  sdk::Window window_;
  int64_t groups_;
};

/// Constant weights, laid out for the lanes that suit the likeliest shape.
struct PackedFilters {
  /// `weights` gives them as Conv takes them, and is called only if the store lacks them.
  PackedFilters(const ConvShape& likeliest, const sdk::NodeStore& store,
                const std::function<const float*()>& weights);

  Lanes lanes;
  common::WeightBuffer<float> buffer;
};

/// All images and groups. The output is a matrix with a row for each channel of each image.
struct ConvOperands {
  const float* images = nullptr;
  const float* weights = nullptr;  ///< as Conv takes them; unused if the plan has packed ones
  float* output = nullptr;
  gemm::Finish finish;  ///< its row bias is one image's
};

class Convolution {
 public:
  /// `packed` is null for weights that come with each run, and otherwise outlives this plan.
  Convolution(ConvShape shape, const PackedFilters* packed, sdk::ResizeContext& context);

  const ConvShape& shape() const { return shape_; }

  /// `remainder` is applied to each block after `operands.finish`.
  void run(const sdk::RunContext& context, const ConvOperands& operands,
           const common::Epilogue& remainder) const;

 private:
  const float* find_weights(const sdk::RunContext& context, const float* given) const;

  ConvShape shape_;
  const PackedFilters* packed_;
  Lanes lanes_;
  std::unique_ptr<ConvAlgorithm> algorithm_;
  ScratchFloats worker_scratch_;
  ScratchFloats weight_scratch_;
};

}  // namespace tenon::cpu
