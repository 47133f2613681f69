// Folds a product's scales together, and binds its output and its epilogue to the tensors of a run.
#include "common/integer/scaling.hpp"

#include "common/integer/filter.hpp"
#include "common/isa.hpp"

namespace tenon::common::integer {

Scaling::Scaling(const sdk::Node& node)
    : input_(node.input(0)),
      reads_zero_point_(gives_sums(node) && node.has_input(input_zero_input)),
      columns_(Filter(node).columns()) {
  if (gives_sums(node)) return;
  if (const std::optional<Coding> coding = result_coding(node)) {
    output_ = *coding;
  } else {
    epilogue_.assign(node.expression().begin(), node.expression().end());
  }
  // For floats, the input's scale joins in each run, since it may be known only then.
  const double factor = is_coded(node.output(0)) ? double{input_.scale} / output_.scale : 1;
  const tenon_quantisation& weights = *node.input(weight_input).quantisation();
  const float* bias =
      node.has_input(bias_input) ? node.constant<float>(bias_input).data() : nullptr;
  scales_.resize(static_cast<size_t>(columns_ + vector_lanes()));
  biases_.resize(scales_.size());
  for (size_t i = 0; i < static_cast<size_t>(columns_); ++i) {
    scales_[i] = static_cast<float>(weights.scales[i % weights.count] * factor);
    if (bias != nullptr) biases_[i] = bias[i] / output_.scale;
  }
}

Finishing Scaling::finishing(const sdk::Operands& operands) const {
  if (epilogue_.empty()) return {};
  const sdk::Tensor output = operands.output(0);
  const SplitEpilogue split = split_epilogue(epilogue_, [&](HeadOperand role, size_t index) {
    const sdk::Tensor input = operands.input(index);
    return role == HeadOperand::residual && input.format() == output.format() &&
           input.count() == output.count();
  });
  return {split.residual_input, split.activation, {split.remainder, operands}};
}

Source Scaling::source(const sdk::Operands& operands) const {
  Source source{bytes_of(operands.input(0)), input_};
  if (reads_zero_point_) source.coding.zero_point ^= *bytes_of(operands.input(input_zero_input));
  return source;
}

Destination Scaling::destination(const sdk::Operands& operands, const Source& source,
                                 const Finishing& finishing) const {
  const sdk::Tensor output = operands.output(0);
  const int32_t residual = finishing.residual_input;
  return {
      .elements = output.bytes(),
      .dtype = output.dtype(),
      .row_length = columns_,
      .scales = scales_.data(),
      .biases = biases_.data(),
      .residual = residual < 0 ? nullptr : operands.input(static_cast<size_t>(residual)).bytes(),
      .coding = output_,
      .factor = source.coding.scale,
      .activation = finishing.activation,
      .remainder = finishing.remainder.empty() ? nullptr : &finishing.remainder};
}

}  // namespace tenon::common::integer
