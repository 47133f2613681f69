// Splits epilogues so that padding lanes stay zero.
#include "bolt/layers/finisher.hpp"

#include "bolt/planning/estimate.hpp"

namespace tenon::bolt {
namespace {

using Kind = common::Activation::Kind;

bool keeps_zero(const common::Activation& activation) {
  if (activation.kind == Kind::clamp) return activation.low <= 0 && activation.high >= 0;
  return activation.kind != Kind::sigmoid && activation.kind != Kind::hard_sigmoid;
}

/// In vector operations.
int64_t activation_work(Kind kind) {
  switch (kind) {
    case Kind::none:
      return 0;
    case Kind::clamp:
      return 2;
    case Kind::hard_sigmoid:
    case Kind::hard_swish:
    case Kind::leaky:
      return 4;
    default:
      return 20;
  }
}

}  // namespace

common::SplitEpilogue split_for_tiles(sdk::Expression epilogue, int64_t channels,
                                      const std::function<bool(size_t input)>& is_residual) {
  if (epilogue.empty()) return {};
  common::SplitEpilogue split =
      common::split_epilogue(epilogue, [&](common::HeadOperand role, size_t input) {
        return role == common::HeadOperand::residual && is_residual(input);
      });
  if (channels % lanes() == 0 || keeps_zero(split.activation)) return split;
  return {.remainder = common::simplified(epilogue)};
}

double epilogue_nanoseconds(sdk::Expression epilogue) {
  const common::SplitEpilogue split = split_for_tiles(epilogue, 0, [](size_t) { return true; });
  const double head = vector_nanoseconds(activation_work(split.activation.kind));
  if (split.remainder.empty()) return head;
  return head + common::expression_nanoseconds(split.remainder) * static_cast<double>(lanes());
}

Finisher::Finisher(sdk::Expression epilogue, const sdk::Operands& operands, sdk::Dims dims,
                   Residual residual) {
  const common::SplitEpilogue split = split_for_tiles(epilogue, dims[1], [&](size_t index) {
    const sdk::Tensor input = operands.input(index);
    return residual == Residual::in_tile && input.format() == blocked_format() &&
           std::equal(dims.begin(), dims.end(), input.dims().begin(), input.dims().end());
  });
  activation_ = split.activation;
  residual_input_ = split.residual_input;
  remainder_ = common::Epilogue(split.remainder, operands, dims, blocked_format());
}

void Finisher::multiply_into(const sdk::Operands& operands, Product& product, float* tensor,
                             int64_t offset) const {
  product.addend = residual(operands, offset);
  product.activation = activation_;
  product.output = tensor + offset;
  multiply(product);
  apply_remainder(operands, product.output,
                  {offset, product.pixels * lanes(), product.blocks, product.output_stride});
}

}  // namespace tenon::bolt
