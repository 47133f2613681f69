// The meaning of every expression opcode for every dtype, in scalar code. `reference` runs whole
// expressions with it, and a vector backend can widen, evaluate and narrow for a rare opcode.
#pragma once

#include <tenon/plugin.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::common {

/// One element of any dtype: `real` for floats, else `integer`, which holds uint64 as its bits.
union Scalar {
  double real;
  int64_t integer;
};

/// Reads elements that lie `stride` elements apart.
void widen(tenon_dtype dtype, const void* source, int64_t stride, std::span<Scalar> target);

/// Writes elements side by side.
void narrow(tenon_dtype dtype, std::span<const Scalar> source, void* target);

/// The `argument_dtype` of an instruction; its own if it has no argument.
inline tenon_dtype first_argument_dtype(std::span<const tenon_instruction> expression,
                                        const tenon_instruction& instruction) {
  const int32_t first = instruction.arguments[0];
  return first < 0 ? instruction.dtype : expression[static_cast<size_t>(first)].dtype;
}

/// Whether `evaluate` knows the instruction.
bool can_evaluate(const tenon_instruction& instruction, tenon_dtype argument_dtype);

/// Computes any instruction but INPUT and RESULT for each element of `results`, which may be one of
/// the arguments. The 16-bit floats are carried as float32 until a CAST or `narrow`.
void evaluate(const tenon_instruction& instruction, tenon_dtype argument_dtype,
              const std::array<const Scalar*, 3>& arguments, std::span<Scalar> results);

}  // namespace tenon::common
