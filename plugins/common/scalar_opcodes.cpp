// Evaluates opcodes in double or in 64-bit integers, then rounds or wraps to the dtype.
#include "common/scalar_opcodes.hpp"

#include <tenon/sdk/dtype.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/scalar.hpp"

namespace tenon::common {
namespace {

using Arguments = std::array<const Scalar*, 3>;

template <class T>
Scalar to_scalar(T value) {
  if constexpr (std::is_integral_v<T>) {
    return {.integer = convert<int64_t>(value)};
  } else {
    return {.real = convert<double>(value)};
  }
}

template <class T>
T from_scalar(Scalar value) {
  if constexpr (std::is_integral_v<T>) {
    return convert<T>(value.integer);
  } else {
    return convert<T>(value.real);
  }
}

// ---- Floats ----

double gelu_tanh(double x) {
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  // 1 + tanh(u) = 2 / (1 + exp(-2u)), which loses nothing where tanh nears -1.
  return x / (1 + std::exp(-2 * inner));
}

double floored_fmod(double x, double y) {
  const double rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

using RealFunction = double (*)(double, double);

RealFunction real_function(tenon_opcode opcode) {
  // clang-format off
  switch (opcode) {
    case TENON_OP_NEG: return [](double x, double) { return -x; };
    case TENON_OP_ABS: return [](double x, double) { return std::abs(x); };
    case TENON_OP_SIGN: return [](double x, double) { return x > 0 ? 1 : x < 0 ? -1 : x; };
    case TENON_OP_FLOOR: return [](double x, double) { return std::floor(x); };
    case TENON_OP_CEIL: return [](double x, double) { return std::ceil(x); };
    case TENON_OP_ROUND: return [](double x, double) { return std::nearbyint(x); };
    case TENON_OP_SQRT: return [](double x, double) { return std::sqrt(x); };
    case TENON_OP_EXP: return [](double x, double) { return std::exp(x); };
    case TENON_OP_EXPM1: return [](double x, double) { return std::expm1(x); };
    case TENON_OP_LOG: return [](double x, double) { return std::log(x); };
    case TENON_OP_SIN: return [](double x, double) { return std::sin(x); };
    case TENON_OP_COS: return [](double x, double) { return std::cos(x); };
    case TENON_OP_TAN: return [](double x, double) { return std::tan(x); };
    case TENON_OP_ASIN: return [](double x, double) { return std::asin(x); };
    case TENON_OP_ACOS: return [](double x, double) { return std::acos(x); };
    case TENON_OP_ATAN: return [](double x, double) { return std::atan(x); };
    case TENON_OP_SINH: return [](double x, double) { return std::sinh(x); };
    case TENON_OP_COSH: return [](double x, double) { return std::cosh(x); };
    case TENON_OP_TANH: return [](double x, double) { return std::tanh(x); };
    case TENON_OP_ASINH: return [](double x, double) { return std::asinh(x); };
    case TENON_OP_ACOSH: return [](double x, double) { return std::acosh(x); };
    case TENON_OP_ATANH: return [](double x, double) { return std::atanh(x); };
    case TENON_OP_ERF: return [](double x, double) { return std::erf(x); };
    case TENON_OP_SIGMOID: return [](double x, double) { return 1 / (1 + std::exp(-x)); };
    case TENON_OP_SOFTPLUS:
      return [](double x, double) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))); };
    case TENON_OP_GELU:
      return [](double x, double) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); };
    case TENON_OP_GELU_TANH: return [](double x, double) { return gelu_tanh(x); };
    case TENON_OP_ADD: return [](double x, double y) { return x + y; };
    case TENON_OP_SUB: return [](double x, double y) { return x - y; };
    case TENON_OP_MUL: return [](double x, double y) { return x * y; };
    case TENON_OP_DIV: return [](double x, double y) { return x / y; };
    case TENON_OP_MOD: return floored_fmod;
    case TENON_OP_FMOD: return [](double x, double y) { return std::fmod(x, y); };
    case TENON_OP_POW: return [](double x, double y) { return std::pow(x, y); };
    case TENON_OP_MIN: return [](double x, double y) { return x < y || std::isnan(x) ? x : y; };
    case TENON_OP_MAX: return [](double x, double y) { return x > y || std::isnan(x) ? x : y; };
    default: return nullptr;
  }
  // clang-format on
}

void evaluate_real(const tenon_instruction& instruction, const Scalar* x, const Scalar* y,
                   std::span<Scalar> results) {
  const RealFunction function = real_function(instruction.opcode);
  const bool is_double = instruction.dtype == TENON_FLOAT64;
  for (size_t i = 0; i < results.size(); ++i) {
    const double value = function(x[i].real, y[i].real);
    results[i].real = is_double ? value : static_cast<float>(value);
  }
}

// ---- Integers ----

/// Arithmetic on these wraps; where the sign matters, a function reads them as its type T.
using Word = uint64_t;
using IntegerFunction = Word (*)(Word, Word);

template <class T>
bool is_negative(Word x) {
  return std::is_signed_v<T> && static_cast<int64_t>(x) < 0;
}

template <class T>
Word quotient(Word x, Word y) {
  if (y == 0) return 0;
  // The lowest value divided by -1 would trap.
  if (is_negative<T>(y) && y == ~Word{0}) return -x;
  return static_cast<T>(x) / static_cast<T>(y);
}

template <class T>
Word truncated_remainder(Word x, Word y) {
  return y == 0 ? 0 : x - quotient<T>(x, y) * y;
}

template <class T>
Word floored_remainder(Word x, Word y) {
  const Word rest = truncated_remainder<T>(x, y);
  return rest != 0 && is_negative<T>(rest) != is_negative<T>(y) ? rest + y : rest;
}

template <class T>
Word power(Word base, Word exponent) {
  // Only 1 and -1 have reciprocals that do not truncate to 0, and each is its own.
  if (is_negative<T>(exponent) && base != 1 && base != ~Word{0}) return 0;
  Word result = 1;
  for (; exponent != 0; exponent /= 2) {
    if (exponent % 2 == 1) result *= base;
    base *= base;
  }
  return result;
}

template <class T>
Word shift_right(Word x, Word distance) {
  if (distance >= 64) return is_negative<T>(x) ? ~Word{0} : 0;
  return static_cast<T>(x) >> distance;
}

template <class T>
IntegerFunction integer_function(tenon_opcode opcode) {
  // clang-format off
  switch (opcode) {
    case TENON_OP_NEG: return [](Word x, Word) { return -x; };
    case TENON_OP_ABS: return [](Word x, Word) { return is_negative<T>(x) ? -x : x; };
    case TENON_OP_SIGN:
      return [](Word x, Word) { return is_negative<T>(x) ? ~Word{0} : Word{x != 0}; };
    case TENON_OP_NOT: return [](Word x, Word) { return ~x; };
    case TENON_OP_FLOOR:
    case TENON_OP_CEIL:
    case TENON_OP_ROUND: return [](Word x, Word) { return x; };
    case TENON_OP_ADD: return [](Word x, Word y) { return x + y; };
    case TENON_OP_SUB: return [](Word x, Word y) { return x - y; };
    case TENON_OP_MUL: return [](Word x, Word y) { return x * y; };
    case TENON_OP_DIV: return quotient<T>;
    case TENON_OP_MOD: return floored_remainder<T>;
    case TENON_OP_FMOD: return truncated_remainder<T>;
    case TENON_OP_POW: return power<T>;
    case TENON_OP_MIN: return [](Word x, Word y) { return T(x) < T(y) ? x : y; };
    case TENON_OP_MAX: return [](Word x, Word y) { return T(x) > T(y) ? x : y; };
    case TENON_OP_AND: return [](Word x, Word y) { return x & y; };
    case TENON_OP_OR: return [](Word x, Word y) { return x | y; };
    case TENON_OP_XOR: return [](Word x, Word y) { return x ^ y; };
    case TENON_OP_SHIFT_LEFT: return [](Word x, Word y) { return y < 64 ? x << y : 0; };
    case TENON_OP_SHIFT_RIGHT: return shift_right<T>;
    default: return nullptr;
  }
  // clang-format on
}

/// Cuts values to the width of an integer dtype. A bool is an integer of one bit.
void wrap(tenon_dtype dtype, std::span<Scalar> values) {
  const size_t spare_bits = dtype == TENON_BOOL ? 63 : 64 - sdk::dtype_info(dtype).bits;
  const bool is_signed = dtype == TENON_INT8 || dtype == TENON_INT16 || dtype == TENON_INT32;
  for (Scalar& value : values) {
    const Word raised = static_cast<Word>(value.integer) << spare_bits;
    value.integer = is_signed ? static_cast<int64_t>(raised) >> spare_bits
                              : static_cast<int64_t>(raised >> spare_bits);
  }
}

void evaluate_integer(const tenon_instruction& instruction, const Scalar* x, const Scalar* y,
                      std::span<Scalar> results) {
  // Every other integer type fits in int64.
  const IntegerFunction function = instruction.dtype == TENON_UINT64
                                       ? integer_function<uint64_t>(instruction.opcode)
                                       : integer_function<int64_t>(instruction.opcode);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i].integer = static_cast<int64_t>(function(x[i].integer, y[i].integer));
  }
  wrap(instruction.dtype, results);
}

// ---- Opcodes whose arguments have another dtype than their result ----

/// Calls `visitor(T{})` with the widest type of `dtype`'s kind.
template <class Visitor>
void visit_kind(tenon_dtype dtype, Visitor visitor) {
  if (sdk::is_float(dtype)) return visitor(double{});
  if (dtype == TENON_UINT64) return visitor(uint64_t{});
  visitor(int64_t{});
}

void compare(tenon_opcode opcode, tenon_dtype dtype, const Arguments& arguments,
             std::span<Scalar> results) {
  const bool if_less = opcode != TENON_OP_EQUAL;
  const bool if_equal = opcode != TENON_OP_LESS;
  visit_kind(dtype, [&]<class T>(T) {
    for (size_t i = 0; i < results.size(); ++i) {
      const T x = from_scalar<T>(arguments[0][i]);
      const T y = from_scalar<T>(arguments[1][i]);
      results[i].integer = (if_less && x < y) || (if_equal && x == y);
    }
  });
}

void cast(tenon_dtype from, tenon_dtype to, const Scalar* values, std::span<Scalar> results) {
  visit_kind(from, [&]<class From>(From) {
    sdk::visit_dtype(to, [&]<class To>(To) {
      for (size_t i = 0; i < results.size(); ++i) {
        results[i] = to_scalar(convert<To>(from_scalar<From>(values[i])));
      }
    });
  });
}

void bitcast(tenon_dtype from, tenon_dtype to, const Scalar* values, std::span<Scalar> results) {
  for (size_t i = 0; i < results.size(); ++i) {
    alignas(Scalar) std::array<std::byte, sizeof(Scalar)> bytes{};
    narrow(from, {values + i, 1}, bytes.data());
    // A byte other than 0 or 1 must not be read as a bool.
    if (to == TENON_BOOL) bytes[0] = std::byte{bytes[0] != std::byte{0}};
    widen(to, bytes.data(), 1, results.subspan(i, 1));
  }
}

Scalar constant(const tenon_instruction& instruction) {
  if (instruction.dtype == TENON_FLOAT64) return {.real = instruction.immediate.real};
  if (sdk::is_float(instruction.dtype)) {
    return {.real = static_cast<float>(instruction.immediate.real)};
  }
  Scalar value{.integer = instruction.immediate.integer};
  wrap(instruction.dtype, {&value, 1});
  return value;
}

}  // namespace

void widen(tenon_dtype dtype, const void* source, int64_t stride, std::span<Scalar> target) {
  sdk::visit_dtype(dtype, [&]<class T>(T) {
    const auto* elements = static_cast<const T*>(source);
    for (int64_t i = 0; i < std::ssize(target); ++i) target[i] = to_scalar(elements[i * stride]);
  });
}

void narrow(tenon_dtype dtype, std::span<const Scalar> source, void* target) {
  sdk::visit_dtype(dtype, [&]<class T>(T) {
    auto* elements = static_cast<T*>(target);
    for (size_t i = 0; i < source.size(); ++i) elements[i] = from_scalar<T>(source[i]);
  });
}

bool can_evaluate(const tenon_instruction& instruction, tenon_dtype argument_dtype) {
  switch (instruction.opcode) {
    case TENON_OP_CONSTANT:
    case TENON_OP_CAST:
    case TENON_OP_EQUAL:
    case TENON_OP_LESS:
    case TENON_OP_LESS_EQUAL:
    case TENON_OP_SELECT:
      return true;
    case TENON_OP_BITCAST:
      return sdk::byte_size(instruction.dtype) == sdk::byte_size(argument_dtype);
    default:
      return sdk::is_float(instruction.dtype)
                 ? real_function(instruction.opcode) != nullptr
                 : integer_function<int64_t>(instruction.opcode) != nullptr;
  }
}

void evaluate(const tenon_instruction& instruction, tenon_dtype argument_dtype,
              const Arguments& arguments, std::span<Scalar> results) {
  const auto [first, second, third] = arguments;
  switch (instruction.opcode) {
    case TENON_OP_CONSTANT:
      return std::fill(results.begin(), results.end(), constant(instruction));
    case TENON_OP_CAST:
      return cast(argument_dtype, instruction.dtype, first, results);
    case TENON_OP_BITCAST:
      return bitcast(argument_dtype, instruction.dtype, first, results);
    case TENON_OP_EQUAL:
    case TENON_OP_LESS:
    case TENON_OP_LESS_EQUAL:
      return compare(instruction.opcode, argument_dtype, arguments, results);
    case TENON_OP_SELECT:
      for (size_t i = 0; i < results.size(); ++i) {
        results[i] = first[i].integer != 0 ? second[i] : third[i];
      }
      return;
    default:
      const auto arithmetic = sdk::is_float(instruction.dtype) ? evaluate_real : evaluate_integer;
      arithmetic(instruction, first, instruction.arguments[1] < 0 ? first : second, results);
  }
}

}  // namespace tenon::common
