// Removes repeated and unused instructions.
#include "common/expression/simplify.hpp"

#include <algorithm>
#include <cstring>

namespace tenon::common {
namespace {

bool same(const tenon_instruction& a, const tenon_instruction& b) {
  if (a.opcode != b.opcode || a.dtype != b.dtype) return false;
  if (a.opcode == TENON_OP_INPUT || a.opcode == TENON_OP_CONSTANT) {
    return std::memcmp(&a.immediate, &b.immediate, sizeof a.immediate) == 0;
  }
  return std::equal(a.arguments, a.arguments + 3, b.arguments);
}

std::vector<bool> find_needed(sdk::Expression expression) {
  std::vector<bool> needed(expression.size());
  for (size_t i = expression.size(); i-- > 0;) {
    needed[i] = needed[i] || i + 1 == expression.size();
    for (const int32_t argument : expression[i].arguments) {
      if (needed[i] && argument >= 0) needed[static_cast<size_t>(argument)] = true;
    }
  }
  return needed;
}

}  // namespace

Instructions simplified(sdk::Expression expression) {
  const std::vector<bool> needed = find_needed(expression);
  std::vector<int32_t> moved_to(expression.size());
  Instructions kept;
  kept.reserve(expression.size());
  for (size_t i = 0; i < expression.size(); ++i) {
    if (!needed[i]) continue;
    tenon_instruction instruction = expression[i];
    for (int32_t& argument : instruction.arguments) {
      if (argument >= 0) argument = moved_to[static_cast<size_t>(argument)];
    }
    const auto twin = std::find_if(kept.begin(), kept.end(),
                                   [&](const auto& other) { return same(other, instruction); });
    moved_to[i] = static_cast<int32_t>(twin - kept.begin());
    if (twin == kept.end()) kept.push_back(instruction);
  }
  return kept;
}

}  // namespace tenon::common
