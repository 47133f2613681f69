// The operands of the four integer products: Conv, Linear, ConvInteger and MatMulInteger.
#pragma once

#include <tenon/sdk/node.hpp>

#include <string_view>
#include <vector>

#include "common/integer/coding.hpp"

namespace tenon::common::integer {

inline constexpr size_t weight_input = 1;
inline constexpr size_t bias_input = 2;
/// Those of ConvInteger and MatMulInteger.
inline constexpr size_t input_zero_input = 2;
inline constexpr size_t weight_zero_input = 3;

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

/// Whether it is ConvInteger or MatMulInteger.
bool gives_sums(const sdk::Node& node);

/// Why the integer kernels cannot compute a product; empty if they can.
std::string_view product_refusal(const sdk::Node& node);

/// Declines the node, and returns false, if there is such a reason. Else states all terms but the
/// cost.
bool accept_product(const sdk::Node& node, sdk::Offer& offer);

}  // namespace tenon::common::integer
