// Reads codings from operands and epilogues.
#include "common/integer/coding.hpp"

#include <algorithm>

namespace tenon::common::integer {

Coding::Coding(const sdk::Operand& operand)
    : zero_point(flip_of(operand.dtype())), flip(flip_of(operand.dtype())) {
  const tenon_quantisation* quantisation = operand.quantisation();
  if (quantisation == nullptr) return;
  scale = quantisation->scales[0];
  if (quantisation->zero_points != nullptr) zero_point += quantisation->zero_points[0];
}

bool is_coded(const sdk::Operand& operand) {
  const tenon_quantisation* quantisation = operand.quantisation();
  return is_byte(operand.dtype()) && quantisation != nullptr && quantisation->count == 1;
}

std::optional<Coding> result_coding(const sdk::Node& node) {
  if (!is_coded(node.output(0))) return std::nullopt;
  Coding coding(node.output(0));
  const sdk::Expression epilogue = node.expression();
  if (epilogue.empty()) return coding;
  // From the last clamp back to the result, each narrows what those after it let through.
  const tenon_instruction* step = &epilogue.back();
  while (step->opcode == TENON_OP_MIN || step->opcode == TENON_OP_MAX) {
    const tenon_instruction& bound = epilogue[static_cast<size_t>(step->arguments[1])];
    if (bound.opcode != TENON_OP_CONSTANT) return std::nullopt;
    const auto limit = static_cast<uint8_t>(bound.immediate.integer ^ coding.flip);
    (step->opcode == TENON_OP_MIN ? coding.high : coding.low) =
        std::clamp<int32_t>(limit, coding.low, coding.high);
    step = &epilogue[static_cast<size_t>(step->arguments[0])];
  }
  return step->opcode == TENON_OP_RESULT ? std::optional(coding) : std::nullopt;
}

}  // namespace tenon::common::integer
