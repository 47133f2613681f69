// The Elementwise kernel's terms, and its division of the output among threads.
#include "common/expression/elementwise.hpp"

#include <algorithm>

#include "common/cost.hpp"

namespace tenon::common {
namespace {

/// Threads share the output in units of this many elements, so never a cache line.
constexpr int64_t unit = 64;

/// An input that is the same in every channel is read as well from plain format, and so is a
/// constant with one value for each channel.
bool is_better_in_blocks(const sdk::Operand& input, const sdk::Operand& output) {
  if (input.rank() != output.rank() || input.hint()[1] != output.hint()[1]) return false;
  return !input.is_constant() || sdk::product(input.hint().subspan(2)) > 1;
}

}  // namespace

void ElementwiseKernel::accept(const sdk::Node& node, sdk::Offer& offer) {
  const std::string refusal = expression_refusal(node.expression());
  if (!refusal.empty()) return offer.decline(refusal);
  const sdk::Operand output = node.output(0);
  const bool is_blocked = offer.format() != TENON_FORMAT_PLAIN;
  if (is_blocked && output.rank() < 2) return offer.decline("the output has no channel axis");
  const double count = hint_count(output, offer.format());
  double bytes = hint_bytes(output, offer.format());
  for (size_t i = 0; i < node.input_count(); ++i) {
    const sdk::Operand input = node.input(i);
    const bool in_blocks = is_blocked && is_better_in_blocks(input, output);
    const tenon_format format = in_blocks ? offer.format() : TENON_FORMAT_PLAIN;
    offer.set_input_format(i, format);
    if (!is_blocked) offer.allow_strides(i);
    if (input.dtype() == output.dtype() && format == offer.format()) offer.allow_in_place(i);
    bytes += hint_bytes(input, format);
  }
  const double arithmetic = count * expression_nanoseconds(node.expression());
  offer.set_cost(step_cost(std::max(arithmetic, traffic_nanoseconds(bytes)), offer.thread_count()));
}

ElementwiseKernel::ElementwiseKernel(const sdk::Node& node)
    : program_(node.expression()),
      element_nanoseconds_(expression_nanoseconds(node.expression()) +
                           traffic_nanoseconds(sizeof(float))) {}

ElementwiseKernel::State ElementwiseKernel::resize(sdk::ResizeContext& context) const {
  const sdk::Tensor output = context.output(0);
  return {Evaluator(program_, context, output.dims(), output.format()),
          sdk::stored_count(output.dims(), output.format()),
          grain_for(element_nanoseconds_ * unit)};
}

void ElementwiseKernel::run(sdk::RunContext& context, const State& state) const {
  std::byte* output = context.output(0).bytes();
  const auto units = static_cast<size_t>(sdk::ceil_div(state.count, unit));
  context.parallel_for(units, state.grain, [&](size_t first, size_t last) {
    const int64_t begin = static_cast<int64_t>(first) * unit;
    const int64_t end = std::min(static_cast<int64_t>(last) * unit, state.count);
    std::byte* data = output + begin * static_cast<int64_t>(program_.output_element);
    state.evaluator.run(program_, context, data, {begin, end - begin});
  });
}

}  // namespace tenon::common
