// Conversion of one number between element types, as the CAST opcode defines it.
#pragma once

#include <tenon/sdk/half.hpp>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace tenon::common {
namespace detail {

/// The bit fields of a float type that is narrower than double.
template <class T>
struct Fields {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>;
  static constexpr int sign_bit = sizeof(T) * 8 - 1;
  static constexpr int fraction_bits = sizeof(T) == 4                    ? 23
                                       : std::is_same_v<T, sdk::Float16> ? 10
                                                                         : 7;
  static constexpr uint64_t fraction = (uint64_t{1} << fraction_bits) - 1;
  static constexpr uint64_t exponent = ((uint64_t{1} << sign_bit) - 1) & ~fraction;
};

/// A NaN keeps its bits through to_double and from_double, so that selects and bit casts do too.
template <class T>
double to_double(T value) {
  using Layout = Fields<T>;
  const auto single = static_cast<float>(value);
  if (!std::isnan(single)) return single;
  const uint64_t word = std::bit_cast<typename Layout::Word>(value);
  const uint64_t fraction = (word & Layout::fraction) << (52 - Layout::fraction_bits);
  return std::bit_cast<double>((word >> Layout::sign_bit << 63) | (uint64_t{0x7FF} << 52) |
                               fraction);
}

/// Of the two floats around an inexact value, the one whose last bit is set. Rounding that float to
/// 16 bits gives what rounding the value itself would.
inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const auto word = std::bit_cast<uint32_t>(nearest);
  if (nearest == value || (word & 1U) != 0) return nearest;
  return std::bit_cast<float>(std::abs(nearest) > std::abs(value) ? word - 1 : word + 1);
}

template <class T>
T from_double(double value) {
  using Layout = Fields<T>;
  if (!std::isnan(value)) {
    return static_cast<T>(sizeof(T) == 4 ? static_cast<float>(value) : round_to_odd(value));
  }
  const auto word = std::bit_cast<uint64_t>(value);
  uint64_t fraction = (word >> (52 - Layout::fraction_bits)) & Layout::fraction;
  if (fraction == 0) fraction = Layout::fraction;
  const uint64_t bits = (word >> 63 << Layout::sign_bit) | Layout::exponent | fraction;
  return std::bit_cast<T>(static_cast<typename Layout::Word>(bits));
}

template <class T>
T saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<T>(value);
}

}  // namespace detail

/// Floats round to nearest, once. To an integer they truncate and saturate, and NaN gives 0.
/// Integers wrap. Anything but zero is true.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_integral_v<From>) {
    if constexpr (std::is_arithmetic_v<To>) {
      return static_cast<To>(value);
    } else {
      return detail::from_double<To>(static_cast<double>(value));
    }
  } else if constexpr (!std::is_same_v<From, double>) {
    return convert<To>(detail::to_double(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To>) {
    return detail::saturate<To>(value);
  } else {
    return detail::from_double<To>(value);
  }
}

}  // namespace tenon::common
