// The ways to compute a convolution. Each cuts a group's output into tasks and runs them.
#pragma once

#include <memory>

#include "common/gemm/gemm.hpp"
#include "cpu/dense/conv/shape.hpp"

namespace tenon::cpu {

namespace gemm = common::gemm;

/// One group of one image. The output is a matrix with a row for each channel.
struct GroupOperands {
  const float* image = nullptr;
  const float* weights = nullptr;
  float* output = nullptr;
  gemm::Finish finish;
};

/// A part of a group's output.
struct OutputBlock {
  gemm::Range channels;
  gemm::Range positions;
};

class ConvAlgorithm {
 public:
  virtual ~ConvAlgorithm() = default;

  virtual const char* name() const = 0;
  /// Its items are the groups of each image in turn.
  virtual const gemm::Grid& grid() const = 0;
  /// For each worker.
  virtual int64_t scratch_floats() const = 0;
  /// Returns the block that it wrote.
  virtual OutputBlock run(const gemm::Task& task, const GroupOperands& operands,
                          float* scratch) const = 0;
};

/// Output channels across the lanes, for weights packed in panels of [depth, channels]. It fills
/// the vectors however small the image is, but must transpose its results.
std::unique_ptr<ConvAlgorithm> make_channel_lanes(const ConvShape& shape, int64_t threads);

/// Output positions across the lanes, for weights as [channels, depth]: depthwise convolutions, and
/// others with few channels.
std::unique_ptr<ConvAlgorithm> make_position_lanes(const ConvShape& shape, int64_t threads);

/// The same for a pointwise shape, which is a plain matrix product.
std::unique_ptr<ConvAlgorithm> make_pointwise(const ConvShape& shape, int64_t threads);

}  // namespace tenon::cpu
