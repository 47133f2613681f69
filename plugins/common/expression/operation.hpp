// The loops from which expressions are built: each does one operation on a block of elements.
#pragma once

#include <tenon/plugin.h>

#include <cstddef>
#include <cstdint>

#include "common/expression/activation.hpp"

namespace tenon::common {

/// The length of a pattern, and a multiple of the 32-bit lanes in any vector.
inline constexpr size_t pattern_length = 16;

/// Element i is data[i & mask]. A *pattern* repeats its 16 elements, which makes one loop serve
/// whole tensors, scalars and the per-channel values of a channel block alike.
struct Argument {
  static constexpr size_t whole = ~size_t{0};
  static constexpr size_t pattern = pattern_length - 1;

  template <class T>
  const T* at(size_t i) const {
    return static_cast<const T*>(data) + (i & mask);
  }

  const void* data;
  size_t mask;
};

/// Three of a program's values.
struct Arguments {
  const Argument& operator[](size_t place) const { return values[numbers[place]]; }

  const Argument* values;
  const uint16_t* numbers;
};

/// Writes `count` elements, and may do so over a whole argument with elements of the same size.
using Loop = void (*)(Arguments arguments, void* out, size_t count, const Activation& activation);

/// The type in which values of a dtype are computed. Bool and the narrow integers are int32.
enum class Carrier : uint8_t { float32, int32, int64 };

/// NOT on bool, which is carried as 0 or 1.
inline constexpr tenon_opcode logical_not = -2;
/// Gives its argument.
inline constexpr tenon_opcode copy = -3;

/// Null if there is no such loop. `carrier` is that of the last argument.
Loop find_loop(tenon_opcode opcode, Carrier carrier);
/// The same, for the operations that have no vector loop.
Loop find_scalar_loop(tenon_opcode opcode, Carrier carrier);

Loop activation_loop();

/// Between a dtype as it is stored and its carrier; null if they are the same.
Loop widening_loop(tenon_dtype dtype);
Loop narrowing_loop(tenon_dtype dtype);
/// The same for float16, where the processor has no instruction for it.
Loop float16_widening_loop();
Loop float16_narrowing_loop();

/// From a carrier to that of `to`, to a value that narrowing finishes; null if none is needed.
Loop casting_loop(Carrier from, tenon_dtype to);
/// The same, for the casts that have no vector loop.
Loop scalar_casting_loop(Carrier from, tenon_dtype to);

/// Writes `count` copies of a word, and may go on to the end of a pattern.
using Fill = void (*)(uint32_t word, uint32_t* to, size_t count);
Fill vector_fill();

}  // namespace tenon::common
