// The operations that run one element at a time: rare functions, integers and some conversions.
#include <tenon/sdk/dtype.hpp>

#include <cmath>
#include <type_traits>
#include <utility>

#include "common/expression/operation.hpp"
#include "common/scalar.hpp"

namespace tenon::common {
namespace {

/// The loop that applies a lambda without captures to arguments of types `In`.
template <class Out, class... In, class Function>
Loop loop_of(Function /*function*/) {
  return [](Arguments arguments, void* out, size_t count, const Activation& /*activation*/) {
    const Argument copies[] = {arguments[0], arguments[1], arguments[2]};
    [&]<size_t... place>(std::index_sequence<place...>) {
      for (size_t i = 0; i < count; ++i) {
        static_cast<Out*>(out)[i] = static_cast<Out>(Function{}(*copies[place].at<In>(i)...));
      }
    }(std::index_sequence_for<In...>());
  };
}

template <class Out, class In>
Loop conversion() {
  return loop_of<Out, In>([](In x) { return x; });
}

/// Gives a remainder the sign of its divisor.
template <class T>
T follow_divisor(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

Loop find_float_loop(tenon_opcode opcode) {
  const auto unary = [](auto function) { return loop_of<float, float>(function); };
  const auto binary = [](auto function) { return loop_of<float, float, float>(function); };
  // clang-format off
  switch (opcode) {
    case TENON_OP_TAN: return unary([](float x) { return std::tan(x); });
    case TENON_OP_ASIN: return unary([](float x) { return std::asin(x); });
    case TENON_OP_ACOS: return unary([](float x) { return std::acos(x); });
    case TENON_OP_ATAN: return unary([](float x) { return std::atan(x); });
    case TENON_OP_SINH: return unary([](float x) { return std::sinh(x); });
    case TENON_OP_COSH: return unary([](float x) { return std::cosh(x); });
    case TENON_OP_ASINH: return unary([](float x) { return std::asinh(x); });
    case TENON_OP_ACOSH: return unary([](float x) { return std::acosh(x); });
    case TENON_OP_ATANH: return unary([](float x) { return std::atanh(x); });
    case TENON_OP_POW: return binary([](float a, float b) { return std::pow(a, b); });
    case TENON_OP_FMOD: return binary([](float a, float b) { return std::fmod(a, b); });
    case TENON_OP_MOD:
      return binary([](float a, float b) { return follow_divisor(std::fmod(a, b), b); });
    default: return nullptr;
  }
  // clang-format on
}

/// The least integer divided by -1 would trap.
template <class T>
T divide(T a, T b) {
  if (b == -1) return static_cast<T>(-static_cast<std::make_unsigned_t<T>>(a));
  return b == 0 ? 0 : a / b;
}

template <class T>
T remainder(T a, T b) {
  return b == 0 || b == -1 ? 0 : a % b;
}

template <class T>
Loop find_integer_loop(tenon_opcode opcode) {
  using Wrapping = std::make_unsigned_t<T>;
  const auto unary = [](auto function) { return loop_of<T, T>(function); };
  const auto binary = [](auto function) { return loop_of<T, T, T>(function); };
  const auto compare = [](auto function) { return loop_of<int32_t, T, T>(function); };
  // clang-format off
  switch (opcode) {
    case copy: return unary([](T x) { return x; });
    case TENON_OP_NEG: return unary([](Wrapping x) { return -x; });
    case TENON_OP_ABS: return unary([](T x) { return x < 0 ? divide<T>(x, -1) : x; });
    case TENON_OP_SIGN: return unary([](T x) { return int{x > 0} - int{x < 0}; });
    case TENON_OP_NOT: return unary([](T x) { return ~x; });
    case TENON_OP_ADD: return binary([](Wrapping a, Wrapping b) { return a + b; });
    case TENON_OP_SUB: return binary([](Wrapping a, Wrapping b) { return a - b; });
    case TENON_OP_MUL: return binary([](Wrapping a, Wrapping b) { return a * b; });
    case TENON_OP_DIV: return binary([](T a, T b) { return divide(a, b); });
    case TENON_OP_FMOD: return binary([](T a, T b) { return remainder(a, b); });
    case TENON_OP_MOD: return binary([](T a, T b) { return follow_divisor(remainder(a, b), b); });
    case TENON_OP_MIN: return binary([](T a, T b) { return b < a ? b : a; });
    case TENON_OP_MAX: return binary([](T a, T b) { return b > a ? b : a; });
    case TENON_OP_AND: return binary([](T a, T b) { return a & b; });
    case TENON_OP_OR: return binary([](T a, T b) { return a | b; });
    case TENON_OP_XOR: return binary([](T a, T b) { return a ^ b; });
    case TENON_OP_LESS_EQUAL: return compare([](T a, T b) { return a <= b; });
    case TENON_OP_SELECT:
      return loop_of<T, int32_t, T, T>([](int32_t test, T a, T b) { return test != 0 ? a : b; });
    default: return nullptr;
  }
  // clang-format on
}

template <class T>
Loop saturation() {
  using Carried = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
  return loop_of<Carried, float>([](float x) { return convert<T>(double{x}); });
}

}  // namespace

Loop find_scalar_loop(tenon_opcode opcode, Carrier carrier) {
  if (carrier == Carrier::float32) return find_float_loop(opcode);
  return carrier == Carrier::int32 ? find_integer_loop<int32_t>(opcode)
                                   : find_integer_loop<int64_t>(opcode);
}

Loop float16_widening_loop() {
  return conversion<float, sdk::Float16>();
}

Loop float16_narrowing_loop() {
  return conversion<sdk::Float16, float>();
}

Loop scalar_casting_loop(Carrier from, tenon_dtype to) {
  if (from == Carrier::int32) return to == TENON_INT64 ? conversion<int64_t, int32_t>() : nullptr;
  if (from == Carrier::int64) {
    if (to == TENON_BOOL) return loop_of<int32_t, int64_t>([](int64_t x) { return x != 0; });
    if (sdk::is_float(to)) return conversion<float, int64_t>();
    return to == TENON_INT64 ? nullptr : conversion<int32_t, int64_t>();
  }
  // clang-format off
  switch (to) {
    case TENON_INT8: return saturation<int8_t>();
    case TENON_UINT8: return saturation<uint8_t>();
    case TENON_INT16: return saturation<int16_t>();
    case TENON_UINT16: return saturation<uint16_t>();
    case TENON_INT32: return saturation<int32_t>();
    case TENON_INT64: return saturation<int64_t>();
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace tenon::common
