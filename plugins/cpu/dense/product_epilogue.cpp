// Splits an epilogue and binds its head to the tensors of a run.
#include "cpu/dense/product_epilogue.hpp"

#include "common/cost.hpp"

namespace tenon::cpu {
namespace {

common::SplitEpilogue split(sdk::Expression expression, const sdk::Operands& operands,
                            BiasPlace place) {
  if (expression.empty()) return {};
  const sdk::Tensor output = operands.output(0);
  return common::split_epilogue(expression, [&](common::HeadOperand role, size_t index) {
    const sdk::Tensor input = operands.input(index);
    if (role == common::HeadOperand::residual) return input.count() == output.count();
    if (place == BiasPlace::none) return false;
    const int64_t axis = place == BiasPlace::channels ? 1 : -1;
    return common::varies_only_along(input.dims(), output.dims(), axis);
  });
}

const float* floats_of(const sdk::Operands& operands, int32_t input) {
  return input < 0 ? nullptr : operands.input(static_cast<size_t>(input)).data<const float>();
}

}  // namespace

bool accept_operands_and_epilogue(const sdk::Node& node, size_t operands, sdk::Offer& offer) {
  for (size_t i = 0; i < operands; ++i) {
    if (!node.has_input(i) || node.input(i).dtype() == TENON_FLOAT32) continue;
    offer.decline("input ", i, " is not float32");
    return false;
  }
  if (node.expression().empty()) return true;
  const std::string refusal = common::expression_refusal(node.expression());
  if (!refusal.empty()) offer.decline(refusal);
  return refusal.empty();
}

double epilogue_nanoseconds(const sdk::Node& node, size_t operands) {
  if (node.expression().empty()) return 0;
  double bytes = 0;
  for (size_t i = operands; i < node.input_count(); ++i) {
    if (node.has_input(i)) bytes += common::hint_bytes(node.input(i));
  }
  // Additions and a clamp are part of a tile's store.
  const common::SplitEpilogue parts = common::split_epilogue(
      node.expression(), [](common::HeadOperand /*role*/, size_t /*input*/) { return true; });
  const auto kind = parts.activation.kind;
  const bool is_stored =
      kind == common::Activation::Kind::none || kind == common::Activation::Kind::clamp;
  const sdk::Expression rest = is_stored ? sdk::Expression(parts.remainder) : node.expression();
  const double element = rest.empty() ? 0 : common::expression_nanoseconds(rest);
  return common::traffic_nanoseconds(bytes) + common::hint_count(node.output(0)) * element;
}

ProductEpilogue::ProductEpilogue(sdk::Expression expression, const sdk::Operands& operands,
                                 BiasPlace place)
    : place_(place),
      split_(split(expression, operands, place)),
      remainder_(split_.remainder, operands) {}

gemm::Finish ProductEpilogue::finish(const sdk::Operands& operands, int64_t row_length) const {
  gemm::Finish finish{.residual = floats_of(operands, split_.residual_input),
                      .residual_stride = row_length};
  const float* bias = floats_of(operands, split_.bias_input);
  (place_ == BiasPlace::channels ? finish.row_bias : finish.column_bias) = bias;
  const common::Activation& activation = split_.activation;
  if (activation.kind == common::Activation::Kind::clamp) {
    finish.low = activation.low;
    finish.high = activation.high;
  } else if (activation.kind != common::Activation::Kind::none) {
    finish.activation = &activation;
  }
  return finish;
}

}  // namespace tenon::cpu
