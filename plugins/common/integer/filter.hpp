// The operands of the four integer products: Conv, Linear, ConvInteger and MatMulInteger.
#pragma once

#include <tenon/sdk/context.hpp>

#include <string>
#include <vector>

#include "common/expression/epilogue.hpp"
#include "common/integer/runs.hpp"

namespace tenon::common::integer {

/// The shape of a product's weights, input 1.
struct Filter {
  explicit Filter(const sdk::Node& node);

  int64_t columns() const { return groups * outputs; }
  int64_t depth() const { return channels * taps; }

  /// For each column, as a Coding has them.
  std::vector<int32_t> zero_points(const sdk::Node& node) const;

  int64_t groups = 1;
  int64_t outputs = 0;   ///< in each group
  int64_t channels = 0;  ///< in each group
  int64_t taps = 1;
  /// A weight is at column * column_stride + channel * channel_stride + tap.
  int64_t column_stride = 0;
  int64_t channel_stride = 0;
  int32_t column_axis = 0;
};

/// Whether the node is a Linear that rounds its float input as DynamicQuantizeLinear does.
bool rounds_input(const sdk::Node& node);

/// Declines the node, and returns false, unless it is a product that the integer kernels compute.
/// Else states all terms but the cost.
bool accept_product(const sdk::Node& node, sdk::Offer& offer);

/// The bytes that a product reads.
struct Source {
  const uint8_t* bytes;
  Coding coding;
};

/// All but the weights: what a product's input stands for, and what becomes of its sums.
class Scaling {
 public:
  explicit Scaling(const sdk::Node& node);

  /// Input 0, unless that must be rounded first.
  Source source(const sdk::Operands& operands) const;
  /// Output 0.
  Destination destination(const sdk::Operands& operands, const Source& source) const;
  /// What is left to do to a block of the destination.
  Epilogue epilogue(const sdk::Operands& operands) const { return {epilogue_, operands}; }

 private:
  Coding input_;
  Coding output_;
  bool reads_zero_point_;
  int64_t columns_;
  std::vector<float> scales_;
  std::vector<float> biases_;
  Instructions epilogue_;
};

/// Applies an epilogue to a block that has been written.
void finish_block(const Epilogue& epilogue, const sdk::Operands& operands,
                  const Destination& destination, const Block& block);

}  // namespace tenon::common::integer
