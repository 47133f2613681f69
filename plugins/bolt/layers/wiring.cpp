// Matches the operands of parts with those of their step, and states their terms.
#include "bolt/layers/wiring.hpp"

#include <algorithm>

#include "bolt/blocks.hpp"
#include "bolt/layers/finisher.hpp"

namespace tenon::bolt {
namespace {

/// The inputs that a node's expression reads.
std::vector<size_t> expression_inputs(const sdk::Node& node) {
  std::vector<size_t> inputs;
  for (const tenon_instruction& instruction : node.expression()) {
    if (instruction.opcode != TENON_OP_INPUT) continue;
    inputs.push_back(static_cast<size_t>(instruction.immediate.integer));
  }
  return inputs;
}

bool is_full_size(const sdk::Node& part, size_t index) {
  const sdk::Operand input = part.input(index);
  const sdk::Dims output = part.output(0).hint();
  return input.dtype() == TENON_FLOAT32 && input.rank() == std::ssize(output) &&
         input.dims()[1] == output[1] &&
         std::equal(output.begin(), output.end(), input.hint().begin());
}

}  // namespace

Wiring::Wiring(const sdk::Node& step) : step_(step) {
  for (size_t i = 0; i < step.part_count(); ++i) parts_.push_back(step.part(i));
  if (parts_.empty()) parts_.push_back(step);
}

size_t Wiring::input(const sdk::Node& part, size_t index) const {
  if (step_.part_count() == 0) return index;
  for (size_t i = 0; i < step_.input_count(); ++i) {
    if (step_.has_input(i) && step_.input(i).id() == part.input(index).id()) return i;
  }
  return inner;
}

common::Instructions Wiring::epilogue(const sdk::Node& part) const {
  if (part.expression().empty()) return {};
  common::Instructions instructions = common::simplified(part.expression());
  for (tenon_instruction& instruction : instructions) {
    if (instruction.opcode != TENON_OP_INPUT) continue;
    int64_t& index = instruction.immediate.integer;
    index = static_cast<int64_t>(input(part, static_cast<size_t>(index)));
  }
  return instructions;
}

bool Wiring::epilogues_read_inner_values() const {
  for (const sdk::Node& part : parts_) {
    for (const size_t index : expression_inputs(part)) {
      if (input(part, index) == inner) return true;
    }
  }
  return false;
}

void Wiring::offer_operands(sdk::Offer& offer) const {
  for (size_t i = 0; i < step_.input_count(); ++i) offer.set_input_format(i, TENON_FORMAT_PLAIN);
  for (const sdk::Node& part : parts_) {
    if (!part.op().starts_with("Conv")) continue;
    if (uses(input(part, 1)) == 1) offer.will_pack(input(part, 1));
    for (const size_t index : expression_inputs(part)) {
      if (is_full_size(part, index)) offer.set_input_format(input(part, index), blocked_format());
    }
  }
}

void Wiring::offer_residual_in_place(const sdk::Node& part, int64_t channels,
                                     sdk::Offer& offer) const {
  const common::SplitEpilogue split = split_for_tiles(
      part.expression(), channels, [&](size_t index) { return is_full_size(part, index); });
  // With a second input, the split might differ at other shapes.
  if (split.residual_input < 0 || !split.remainder.empty()) return;
  const size_t residual = input(part, static_cast<size_t>(split.residual_input));
  if (uses(residual) == 1) offer.allow_in_place(residual);
}

size_t Wiring::uses(size_t step_input) const {
  size_t count = 0;
  for (const sdk::Node& part : parts_) {
    for (size_t i = 0; i < part.input_count(); ++i) {
      if (part.has_input(i) && part.input(i).id() == step_.input(step_input).id()) ++count;
    }
  }
  return count;
}

}  // namespace tenon::bolt
