// Finds the longest head of an epilogue whose inner values the rest does not need.
#include "common/expression/split.hpp"

#include <algorithm>
#include <optional>

namespace tenon::common {
namespace {

/// What follows instruction `cut`, with RESULT in its place; nothing if that skips a needed value.
std::optional<Instructions> remainder_after(Instructions epilogue, int32_t result, int32_t cut) {
  if (cut + 1 == std::ssize(epilogue)) return Instructions();
  if (cut == result) return epilogue;
  constexpr tenon_opcode unavailable = -1;
  epilogue[static_cast<size_t>(result)].opcode = unavailable;
  epilogue[static_cast<size_t>(cut)] = {TENON_OP_RESULT, TENON_FLOAT32, {-1, -1, -1}, {}};
  Instructions rest = simplified(epilogue);
  const auto is_unavailable = [](const auto& entry) { return entry.opcode == unavailable; };
  if (std::any_of(rest.begin(), rest.end(), is_unavailable)) return std::nullopt;
  return rest;
}

class Splitter {
 public:
  Splitter(sdk::Expression epilogue, const HeadFilter& takes)
      : epilogue_(simplified(epilogue)), takes_(takes) {}

  SplitEpilogue split() {
    const auto result = std::find_if(epilogue_.begin(), epilogue_.end(), [](const auto& entry) {
      return entry.opcode == TENON_OP_RESULT && entry.dtype == TENON_FLOAT32;
    });
    split_.remainder = epilogue_;
    if (result == epilogue_.end()) return split_;
    result_ = static_cast<int32_t>(result - epilogue_.begin());
    advance_to(result_);
    while (take_addend()) {
    }
    take_activation();
    return split_;
  }

 private:
  const tenon_instruction& at(int32_t index) const { return epilogue_[static_cast<size_t>(index)]; }
  int32_t size() const { return static_cast<int32_t>(epilogue_.size()); }

  bool advance_to(int32_t cut) {
    std::optional<Instructions> rest = remainder_after(epilogue_, result_, cut);
    if (!rest) return false;
    split_.remainder = std::move(*rest);
    head_end_ = cut;
    return true;
  }

  /// The free place in the head for an input that is added, if there is one.
  int32_t* place_for(size_t input) {
    if (split_.bias_input < 0 && takes_(HeadOperand::bias, input)) return &split_.bias_input;
    const bool is_residual = split_.residual_input < 0 && takes_(HeadOperand::residual, input);
    return is_residual ? &split_.residual_input : nullptr;
  }

  bool take_addend() {
    for (int32_t i = head_end_ + 1; i < size(); ++i) {
      const int32_t* terms = at(i).arguments;
      if (at(i).opcode != TENON_OP_ADD || (terms[0] != head_end_ && terms[1] != head_end_))
        continue;
      const tenon_instruction& addend = at(terms[terms[0] == head_end_ ? 1 : 0]);
      if (addend.opcode != TENON_OP_INPUT) continue;
      int32_t* place = place_for(static_cast<size_t>(addend.immediate.integer));
      if (place == nullptr || !advance_to(i)) continue;
      *place = static_cast<int32_t>(addend.immediate.integer);
      return true;
    }
    return false;
  }

  void take_activation() {
    for (int32_t i = size() - 1; i > head_end_; --i) {
      const auto [activation, argument] = match_activation(epilogue_, i);
      if (argument != head_end_) continue;
      if (advance_to(i)) split_.activation = activation;
    }
  }

  Instructions epilogue_;
  const HeadFilter& takes_;
  SplitEpilogue split_;
  int32_t result_ = -1;
  int32_t head_end_ = -1;
};

}  // namespace

SplitEpilogue split_epilogue(sdk::Expression epilogue, const HeadFilter& takes) {
  return Splitter(epilogue, takes).split();
}

bool varies_only_along(sdk::Dims input, sdk::Dims output, int64_t axis) {
  const int64_t from_end = axis < 0 ? -axis : std::ssize(output) - axis;
  if (from_end < 1 || from_end > std::ssize(output)) return false;
  const int64_t size = *(output.end() - from_end);
  const int64_t own_size = from_end > std::ssize(input) ? 1 : *(input.end() - from_end);
  return own_size == size && sdk::product(input) == size;
}

}  // namespace tenon::common
