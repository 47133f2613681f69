// Checks and reads the operands of an integer product.
#include "common/integer/filter.hpp"

#include <algorithm>

#include "common/expression/program.hpp"

namespace tenon::common::integer {
namespace {

/// No sum of this many products of two differences between bytes overflows.
constexpr int64_t most_depth = INT32_MAX / (UINT8_MAX * UINT8_MAX);

bool is_convolution(const sdk::Node& node) {
  return node.op().starts_with("Conv");
}

bool has_one_element(const sdk::Operand& operand) {
  return operand.rank() >= 0 && std::ranges::count(operand.dims(), 1) == operand.rank();
}

std::string_view zero_point_refusal(const sdk::Node& node, const Filter& filter) {
  if (node.has_input(input_zero_input) && !has_one_element(node.input(input_zero_input))) {
    return "the input has more than one zero point";
  }
  if (node.has_input(weight_zero_input)) {
    const sdk::Operand zeros = node.input(weight_zero_input);
    const bool is_list = zeros.rank() == 1 && zeros.dims()[0] == filter.columns();
    if (!zeros.is_constant() || !(is_list || has_one_element(zeros))) {
      return "the weight's zero points are no constant list";
    }
  }
  return node.expression().empty() ? "" : "takes no epilogue on int32";
}

std::string_view quantisation_refusal(const sdk::Node& node, const Filter& filter) {
  const tenon_quantisation* weights = node.input(weight_input).quantisation();
  const bool fits =
      weights != nullptr &&
      (weights->count == 1 || (weights->block_size == 0 && weights->axis == filter.column_axis));
  if (!fits) return "the weight is not quantised as a whole or by output channel";
  if (rounds_input(node) ? node.input(0).dtype() != TENON_FLOAT32 : !is_coded(node.input(0))) {
    return "the input is not quantised to 8 bits as a whole";
  }
  if (node.has_input(bias_input) &&
      (!node.input(bias_input).is_constant() || node.input(bias_input).dtype() != TENON_FLOAT32)) {
    return "the bias is no float32 constant";
  }
  if (filter.depth() > most_depth) return "its sums could overflow";
  if (node.output(0).dtype() == TENON_FLOAT32) {
    return expression_refusal(node.expression()).empty() ? "" : "cannot run the epilogue";
  }
  if (rounds_input(node) || !result_coding(node)) {
    return "the output is not quantised as a whole, or its epilogue is no clamp";
  }
  return "";
}

}  // namespace

Filter::Filter(const sdk::Node& node) {
  const sdk::Dims dims = node.input(weight_input).dims();
  const bool has_rows_of_weights = is_convolution(node) || node.attribute("transpose_b", false);
  column_axis = has_rows_of_weights ? 0 : 1;
  groups = node.attribute<int64_t>("group", 1);
  outputs = dims[has_rows_of_weights ? 0 : 1] / groups;
  channels = dims[has_rows_of_weights ? 1 : 0];
  taps = sdk::product(dims.subspan(2));
  column_stride = has_rows_of_weights ? depth() : 1;
  channel_stride = has_rows_of_weights ? taps : outputs;
}

std::vector<int32_t> Filter::zero_points(const sdk::Node& node) const {
  const uint8_t flip = flip_of(node.input(weight_input).dtype());
  std::vector<int32_t> zeros(static_cast<size_t>(columns()), flip);
  const tenon_quantisation* quantisation = node.input(weight_input).quantisation();
  if (gives_sums(node) && node.has_input(weight_zero_input)) {
    const std::span<const std::byte> given = node.constant_bytes(weight_zero_input);
    for (size_t i = 0; i < zeros.size(); ++i) {
      zeros[i] ^= static_cast<uint8_t>(given[i % given.size()]);
    }
  } else if (quantisation != nullptr && quantisation->zero_points != nullptr) {
    for (size_t i = 0; i < zeros.size(); ++i) {
      zeros[i] += quantisation->zero_points[i % quantisation->count];
    }
  }
  return zeros;
}

bool rounds_input(const sdk::Node& node) {
  return node.attribute<std::string>("rounding", "") == "tensor";
}

bool gives_sums(const sdk::Node& node) {
  return node.op().ends_with("Integer");
}

std::string_view product_refusal(const sdk::Node& node) {
  const sdk::Operand weight = node.input(weight_input);
  if (!weight.is_constant() || !is_byte(weight.dtype())) return "the weight is no 8-bit constant";
  if (!is_convolution(node)) {
    if (weight.rank() != 2) return "the weight is no matrix";
  } else if (weight.rank() > 4 || weight.rank() != node.input(0).rank()) {
    return "needs one or two spatial axes";
  }
  if (sdk::product(weight.dims()) == 0) return "the weight is empty";
  const Filter filter(node);
  return gives_sums(node) ? zero_point_refusal(node, filter) : quantisation_refusal(node, filter);
}

bool accept_product(const sdk::Node& node, sdk::Offer& offer) {
  if (const std::string_view why = product_refusal(node); !why.empty()) {
    offer.decline(why);
    return false;
  }
  offer.will_pack(weight_input);
  for (size_t i = bias_input + 1; i < node.input_count() && !gives_sums(node); ++i) {
    if (node.input(i).rank() == node.output(0).rank()) offer.set_input_format(i, offer.format());
  }
  return true;
}

}  // namespace tenon::common::integer
