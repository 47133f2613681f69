// The ways to multiply four bytes of input by four of weights, and which the processor has.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tenon::common::integer {

enum class Dot : uint8_t {
  /// Two int16 by two int16. Any processor.
  words,
  /// Four uint8 by four int8, through 16-bit sums of neighbours, which the weights must keep from
  /// saturating. x86 from SSE4.
  bytes,
  /// As `words`, in one instruction of VNNI.
  vnni_words,
  /// Four uint8 by four int8, in one instruction.
  vnni,
  /// The same sums by older instructions, so that all else about `vnni` can be tested without it.
  emulated_vnni,
};

std::string_view name_of(Dot dot);

/// The fastest that the instruction set in use has.
Dot best_dot();

/// The one that TENON_INTEGER_DOT names, if that is set. Throws unless it can run.
std::optional<Dot> forced_dot();

/// The bytes in an element of the input.
constexpr int64_t element_size(Dot dot) {
  return dot == Dot::words || dot == Dot::vnni_words ? 2 : 1;
}

/// The bytes that a dot product reads from each side.
inline constexpr int64_t step_size = 4;

/// Of one multiply-add in a tile, on one core.
double term_nanoseconds(Dot dot);

}  // namespace tenon::common::integer
