// Writes an Expression as OpenCL C or CUDA source, with each opcode as plugin.h defines it.
//
//   const std::string source = source_preamble(Dialect::opencl) +
//                              expression_function(node.expression(), "compute") + my_kernel;
//
// The function's text is the same in both languages; the preamble makes up the difference.
#pragma once

#include <tenon/sdk/node.hpp>

#include <bit>
#include <map>
#include <string>
#include <string_view>

namespace tenon::sdk {

enum class Dialect : uint8_t { opencl, cuda };

/// The type that carries a dtype's values: float for the 16-bit floats, and a byte for bool.
constexpr std::string_view source_type(tenon_dtype dtype) {
  // clang-format off
  switch (dtype) {
    case TENON_FLOAT64: return "double";
    case TENON_INT8: return "signed char";
    case TENON_INT16: return "short";
    case TENON_INT32: return "int";
    case TENON_INT64: return "long";
    case TENON_BOOL:
    case TENON_UINT8: return "uchar";
    case TENON_UINT16: return "ushort";
    case TENON_UINT32: return "uint";
    case TENON_UINT64: return "ulong";
    default: return "float";
  }
  // clang-format on
}

namespace detail {

inline constexpr std::string_view opencl_basics = R"(#define TENON_FUNCTION static inline
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define TENON_HAS_DOUBLE
#endif
TENON_FUNCTION ushort tenon_to_half(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}
TENON_FUNCTION float tenon_from_half(ushort bits) { return vload_half(0, (const half*)&bits); }
)";

inline constexpr std::string_view cuda_basics = R"(#define TENON_FUNCTION static __device__ inline
#define TENON_HAS_DOUBLE
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define as_double(bits) __longlong_as_double((long long)(bits))
#define as_ulong(x) ((ulong)__double_as_longlong(x))
TENON_FUNCTION ushort tenon_to_half(float x) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
TENON_FUNCTION float tenon_from_half(ushort bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
)";

/// Rounding to odd on the way to float keeps the second rounding, to 16 bits, correct.
inline constexpr std::string_view shared_functions = R"(
TENON_FUNCTION ushort tenon_to_bfloat(float x) {
  const uint bits = as_uint(x);
  return (ushort)(x != x ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}
TENON_FUNCTION float tenon_from_bfloat(ushort bits) { return as_float((uint)bits << 16); }
TENON_FUNCTION float tenon_integer_to_odd(ulong magnitude) {
  float scale = 1;
  for (; magnitude >> 24 != 0; scale *= 2) magnitude = magnitude >> 1 | (magnitude & 1);
  return (float)magnitude * scale;
}
#ifdef TENON_HAS_DOUBLE
TENON_FUNCTION float tenon_double_to_odd(double x) {
  const float nearest = (float)x;
  const uint bits = as_uint(nearest);
  if (nearest == x || x != x || (bits & 1) != 0) return nearest;
  return as_float(fabs((double)nearest) > fabs(x) ? bits - 1 : bits + 1);
}
#endif
TENON_FUNCTION ulong tenon_power(ulong base, ulong exponent) {
  ulong result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
}
)";

// In a pattern, A, B and C are the arguments, T is the result's type, U an unsigned type that is
// no narrower, W the width in bits, and F the suffix of a literal. Empty means no such opcode.

constexpr std::string_view float_pattern(tenon_opcode opcode) {
  // clang-format off
  switch (opcode) {
    case TENON_OP_NEG: return "-A";
    case TENON_OP_ABS: return "fabs(A)";
    case TENON_OP_SIGN: return "A > 0 ? 1.0F : A < 0 ? -1.0F : A";
    case TENON_OP_FLOOR: return "floor(A)";
    case TENON_OP_CEIL: return "ceil(A)";
    case TENON_OP_ROUND: return "rint(A)";
    case TENON_OP_SQRT: return "sqrt(A)";
    case TENON_OP_EXP: return "exp(A)";
    case TENON_OP_EXPM1: return "expm1(A)";
    case TENON_OP_LOG: return "log(A)";
    case TENON_OP_SIN: return "sin(A)";
    case TENON_OP_COS: return "cos(A)";
    case TENON_OP_TAN: return "tan(A)";
    case TENON_OP_ASIN: return "asin(A)";
    case TENON_OP_ACOS: return "acos(A)";
    case TENON_OP_ATAN: return "atan(A)";
    case TENON_OP_SINH: return "sinh(A)";
    case TENON_OP_COSH: return "cosh(A)";
    case TENON_OP_TANH: return "tanh(A)";
    case TENON_OP_ASINH: return "asinh(A)";
    case TENON_OP_ACOSH: return "acosh(A)";
    case TENON_OP_ATANH: return "atanh(A)";
    case TENON_OP_ERF: return "erf(A)";
    case TENON_OP_SIGMOID: return "1 / (1 + exp(-A))";
    case TENON_OP_SOFTPLUS: return "(A > 0 ? A : 0.0F) + log1p(exp(-fabs(A)))";
    case TENON_OP_GELU: return "0.5F * A * erfc(A * -0.7071067811865476F)";
    case TENON_OP_GELU_TANH:
      return "A / (1 + exp(-1.5957691216057308F * (A + 0.044715F * A * A * A)))";
    case TENON_OP_ADD: return "A + B";
    case TENON_OP_SUB: return "A - B";
    case TENON_OP_MUL: return "A * B";
    case TENON_OP_DIV: return "A / B";
    case TENON_OP_MOD:
      return "fmod(A, B) != 0 && (A < 0) != (B < 0) ? fmod(A, B) + B : fmod(A, B)";
    case TENON_OP_FMOD: return "fmod(A, B)";
    case TENON_OP_POW: return "pow(A, B)";
    case TENON_OP_MIN: return "A < B || A != A ? A : B";
    case TENON_OP_MAX: return "A > B || A != A ? A : B";
    default: return "";
  }
  // clang-format on
}

constexpr std::string_view unsigned_pattern(tenon_opcode opcode) {
  // clang-format off
  switch (opcode) {
    case TENON_OP_NEG: return "0 - (U)A";
    case TENON_OP_SIGN: return "A != 0";
    case TENON_OP_NOT: return "~A";
    case TENON_OP_ABS:
    case TENON_OP_FLOOR:
    case TENON_OP_CEIL:
    case TENON_OP_ROUND: return "A";
    case TENON_OP_ADD: return "(U)A + (U)B";
    case TENON_OP_SUB: return "(U)A - (U)B";
    case TENON_OP_MUL: return "(U)A * (U)B";
    case TENON_OP_DIV: return "B == 0 ? 0 : A / B";
    case TENON_OP_MOD:
    case TENON_OP_FMOD: return "B == 0 ? 0 : A % B";
    case TENON_OP_POW: return "tenon_power(A, B)";
    case TENON_OP_MIN: return "A < B ? A : B";
    case TENON_OP_MAX: return "A > B ? A : B";
    case TENON_OP_AND: return "A & B";
    case TENON_OP_OR: return "A | B";
    case TENON_OP_XOR: return "A ^ B";
    case TENON_OP_SHIFT_LEFT: return "(U)B < W ? (U)A << B : 0";
    case TENON_OP_SHIFT_RIGHT: return "(U)B < W ? A >> B : 0";
    default: return "";
  }
  // clang-format on
}

/// The lowest value divided by -1 would trap, so -1 is never a divisor.
constexpr std::string_view signed_pattern(tenon_opcode opcode) {
  // clang-format off
  switch (opcode) {
    case TENON_OP_ABS: return "A < 0 ? 0 - (U)A : (U)A";
    case TENON_OP_SIGN: return "(A > 0) - (A < 0)";
    case TENON_OP_DIV: return "B == 0 ? 0 : B == -1 ? (T)(0 - (U)A) : A / B";
    case TENON_OP_MOD:
      return "B == 0 || B == -1 ? 0 : A % B + (A % B != 0 && (A < 0) != (B < 0) ? B : 0)";
    case TENON_OP_FMOD: return "B == 0 || B == -1 ? 0 : A % B";
    case TENON_OP_POW: return "B < 0 && A != 1 && A != -1 ? 0 : tenon_power(A, B)";
    case TENON_OP_SHIFT_RIGHT: return "A >> ((U)B < W ? B : W - 1)";
    default: return unsigned_pattern(opcode);
  }
  // clang-format on
}

constexpr bool is_signed_integer(tenon_dtype dtype) {
  return dtype_name(dtype).starts_with("int");
}

inline std::string saturating_pattern(tenon_dtype to) {
  const size_t bits = dtype_info(to).bits - (is_signed_integer(to) ? 1 : 0);
  const uint64_t highest = ~uint64_t{0} >> (64 - bits);
  const std::string limit = text("0x1p", bits, "f");
  const std::string below = is_signed_integer(to) ? text("A <= -", limit, " ? (T)~", highest, "ul")
                                                  : std::string("A <= 0 ? (T)0");
  return text("A != A ? (T)0 : ", below, " : A >= ", limit, " ? (T)", highest, "ul : (T)A");
}

inline std::string cast_pattern(tenon_dtype from, tenon_dtype to) {
  if (to == TENON_BOOL) return "A != 0";
  if (is_integer(to)) return is_float(from) ? saturating_pattern(to) : "A";
  if (to == TENON_FLOAT32 || to == TENON_FLOAT64) return "A";
  std::string single = from == TENON_FLOAT64 ? "tenon_double_to_odd(A)" : "(float)A";
  if (to == TENON_FLOAT16) return text("tenon_from_half(tenon_to_half(", single, "))");
  if (is_integer(from)) {
    single = "A > 0 ? tenon_integer_to_odd(A) : 0 - tenon_integer_to_odd(0 - (ulong)A)";
  }
  return text("tenon_from_bfloat(tenon_to_bfloat(", single, "))");
}

inline std::string bitcast_pattern(tenon_dtype from, tenon_dtype to) {
  if (byte_size(from) != byte_size(to)) return "";
  std::string bits = "A";
  if (from == TENON_FLOAT16) bits = "tenon_to_half(A)";
  if (from == TENON_BFLOAT16) bits = "tenon_to_bfloat(A)";
  if (from == TENON_FLOAT32) bits = "as_uint(A)";
  if (from == TENON_FLOAT64) bits = "as_ulong(A)";
  if (to == TENON_FLOAT16) return text("tenon_from_half((ushort)", bits, ")");
  if (to == TENON_BFLOAT16) return text("tenon_from_bfloat((ushort)", bits, ")");
  if (to == TENON_FLOAT32) return text("as_float((uint)", bits, ")");
  if (to == TENON_FLOAT64) return text("as_double((ulong)", bits, ")");
  return to == TENON_BOOL ? "A != 0" : bits;
}

inline std::string constant_pattern(const tenon_instruction& instruction) {
  const auto& immediate = instruction.immediate;
  if (instruction.dtype == TENON_FLOAT64) {
    return text("as_double(", std::bit_cast<uint64_t>(immediate.real), "ul)");
  }
  if (is_float(instruction.dtype)) {
    return text("as_float(", std::bit_cast<uint32_t>(static_cast<float>(immediate.real)), "u)");
  }
  return text(static_cast<uint64_t>(immediate.integer), "ul");
}

inline std::string pattern_of(Expression expression, const tenon_instruction& instruction) {
  const tenon_dtype dtype = instruction.dtype;
  const auto from = [&] { return expression[static_cast<size_t>(instruction.arguments[0])].dtype; };
  // clang-format off
  switch (instruction.opcode) {
    case TENON_OP_INPUT: return text("input", instruction.immediate.integer);
    case TENON_OP_RESULT: return "result";
    case TENON_OP_CONSTANT: return constant_pattern(instruction);
    case TENON_OP_CAST: return cast_pattern(from(), dtype);
    case TENON_OP_BITCAST: return bitcast_pattern(from(), dtype);
    case TENON_OP_EQUAL: return "A == B";
    case TENON_OP_LESS: return "A < B";
    case TENON_OP_LESS_EQUAL: return "A <= B";
    case TENON_OP_SELECT: return "A != 0 ? B : C";
    default: break;
  }
  // clang-format on
  if (is_float(dtype)) return text(float_pattern(instruction.opcode));
  if (is_signed_integer(dtype)) return text(signed_pattern(instruction.opcode));
  const std::string_view pattern = unsigned_pattern(instruction.opcode);
  return dtype == TENON_BOOL && !pattern.empty() ? text("(", pattern, ") & 1") : text(pattern);
}

inline std::string fill_in(std::string_view pattern, const tenon_instruction& instruction) {
  const size_t bits = dtype_info(instruction.dtype).bits;
  std::string filled;
  for (const char letter : pattern) {
    // clang-format off
    switch (letter) {
      case 'A':
      case 'B':
      case 'C': filled += text("v", instruction.arguments[letter - 'A']); break;
      case 'T': filled += source_type(instruction.dtype); break;
      case 'U': filled += bits == 64 ? "ulong" : "uint"; break;
      case 'W': filled += text(bits); break;
      case 'F': filled += bits == 64 ? "" : "f"; break;
      default: filled += letter;
    }
    // clang-format on
  }
  return filled;
}

}  // namespace detail

/// What must precede the functions. It defines TENON_FUNCTION, the qualifiers of an inline device
/// function, and tenon_to_half, tenon_from_half, tenon_to_bfloat and tenon_from_bfloat, which
/// convert between float and 16 stored bits.
inline std::string source_preamble(Dialect dialect) {
  return text(dialect == Dialect::opencl ? detail::opencl_basics : detail::cuda_basics,
              detail::shared_functions);
}

/// Why the expression cannot be written for a device; empty if it can.
inline std::string expression_refusal(Expression expression, bool has_float64) {
  for (const tenon_instruction& instruction : expression) {
    if (instruction.dtype == TENON_FLOAT64 && !has_float64) return "the device has no float64";
    if (byte_size(instruction.dtype) == 0 || detail::pattern_of(expression, instruction).empty()) {
      return text("opcode ", instruction.opcode, " is unknown for ", dtype_name(instruction.dtype));
    }
  }
  return "";
}

/// The node's inputs that an expression reads, by rising number, with their dtypes.
inline std::map<size_t, tenon_dtype> expression_inputs(Expression expression) {
  std::map<size_t, tenon_dtype> inputs;
  for (const tenon_instruction& instruction : expression) {
    if (instruction.opcode != TENON_OP_INPUT) continue;
    inputs[static_cast<size_t>(instruction.immediate.integer)] = instruction.dtype;
  }
  return inputs;
}

/// A function that computes one element of an expression that has no refusal. It takes the op's own
/// result, which has the output's type and which Elementwise ignores, and then one value for each
/// of expression_inputs.
inline std::string expression_function(Expression expression, std::string_view name) {
  const std::string_view result_type = source_type(expression.back().dtype);
  std::string source = text("TENON_FUNCTION ", result_type, " ", name, "(", result_type, " result");
  for (const auto& [input, dtype] : expression_inputs(expression)) {
    source += text(", ", source_type(dtype), " input", input);
  }
  source += ") {\n";
  for (size_t i = 0; i < expression.size(); ++i) {
    const std::string_view type = source_type(expression[i].dtype);
    const std::string pattern = detail::pattern_of(expression, expression[i]);
    source += text("  const ", type, " v", i, " = (", type, ")(",
                   detail::fill_in(pattern, expression[i]), ");\n");
  }
  return source + text("  return v", expression.size() - 1, ";\n}\n");
}

}  // namespace tenon::sdk
