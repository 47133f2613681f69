// The elements of the narrow dtypes: where their bits lie, and which number each code stands for.
#pragma once

#include <tenon/sdk/dtype.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>

namespace tenon::sdk {

/// The bits of one element of a dense tensor whose elements have 2, 4 or 8.
inline unsigned load_code(const std::byte* elements, size_t bits, size_t index) {
  const auto byte = std::to_integer<unsigned>(elements[index * bits / 8]);
  return (byte >> (index * bits % 8)) & ((1U << bits) - 1);
}

/// Keeps the other elements of the byte.
inline void store_code(std::byte* elements, size_t bits, size_t index, unsigned code) {
  const size_t shift = index * bits % 8;
  const unsigned mask = ((1U << bits) - 1) << shift;
  std::byte& byte = elements[index * bits / 8];
  byte = static_cast<std::byte>((std::to_integer<unsigned>(byte) & ~mask) | (code << shift & mask));
}

struct IntegerRange {
  int64_t least;
  int64_t most;
};

/// For an integer dtype of up to 32 bits, narrow or not.
constexpr IntegerRange integer_range(tenon_dtype dtype) {
  const int64_t count = int64_t{1} << dtype_info(dtype).bits;
  const int64_t least = dtype_name(dtype).starts_with("int") ? -count / 2 : 0;
  return {least, least + count - 1};
}

/// The attributes `saturate` and `round_mode` of ONNX's Cast.
struct Narrowing {
  enum class Mode : uint8_t { up, down, nearest };

  bool saturate = true;
  Mode mode = Mode::up;  ///< for float8e8m0 alone
};

namespace detail {

/// A sign, an exponent and a fraction, with subnormal numbers.
struct SmallFloat {
  static constexpr SmallFloat of(tenon_dtype dtype) {
    // clang-format off
    switch (dtype) {
      case TENON_FLOAT8_E4M3FN: return {0x80, 3, 7, 0x7E, 0x7F};
      case TENON_FLOAT8_E4M3FNUZ: return {0x80, 3, 8, 0x7F, 0x80};
      case TENON_FLOAT8_E5M2: return {0x80, 2, 15, 0x7B, 0x7E, 0x7C};
      case TENON_FLOAT8_E5M2FNUZ: return {0x80, 2, 16, 0x7F, 0x80};
      default: return {0x8, 1, 1, 0x7};
    }
    // clang-format on
  }

  float decode(unsigned code) const {
    const unsigned size = code & (sign - 1);
    const float direction = size == code ? 1.0F : -1.0F;
    if (infinity != 0 && size == infinity) return direction * HUGE_VALF;
    if (size > largest || (nan != 0 && code == nan)) return std::numeric_limits<float>::quiet_NaN();
    const unsigned exponent = std::max(size >> fraction_bits, 1U);
    const auto steps = static_cast<float>(size - ((exponent - 1) << fraction_bits));
    return direction * std::ldexp(steps, static_cast<int>(exponent) - bias - fraction_bits);
  }

  unsigned encode(double number, bool saturate) const {
    const unsigned direction = std::signbit(number) ? sign : 0;
    if (std::isnan(number)) return nan == 0 ? sign : nan | direction;
    const double size = std::min(std::abs(number), 0x1p32);
    const int exponent = size == 0 ? 1 - bias : std::max(std::ilogb(size), 1 - bias);
    // A carry out of the fraction lands in the exponent, where it belongs.
    const unsigned code =
        (static_cast<unsigned>(exponent + bias - 1) << fraction_bits) +
        static_cast<unsigned>(std::nearbyint(std::ldexp(size, fraction_bits - exponent)));
    if (code == 0 && nan == sign) return 0;
    if (code <= largest) return code | direction;
    if (saturate || nan == 0) return largest | direction;
    return (infinity != 0 ? infinity : nan) | direction;
  }

  unsigned sign;
  int fraction_bits;
  int bias;
  unsigned largest;
  unsigned nan = 0;  ///< 0 if it has none; `sign` if it has no negative zero
  unsigned infinity = 0;
};

/// float8e8m0 holds the powers of two from 2^-127 to 2^127.
inline constexpr int power_bias = 127;
inline constexpr unsigned power_nan = 0xFF;

inline unsigned encode_power(double size, Narrowing how) {
  if (std::isnan(size)) return power_nan;
  if (size > 0x1p127) return how.saturate ? power_nan - 1 : power_nan;
  if (size < 0x1p-127) return how.saturate ? 0 : power_nan;
  const int exponent = std::ilogb(size);
  const double rest = std::ldexp(size, -exponent);
  const bool rises = (how.mode == Narrowing::Mode::up && rest > 1) ||
                     (how.mode == Narrowing::Mode::nearest && rest >= 1.5);
  return static_cast<unsigned>(exponent + power_bias + (rises ? 1 : 0));
}

}  // namespace detail

/// The number that a code of a narrow dtype stands for, exactly.
inline float decode_narrow(tenon_dtype dtype, unsigned code) {
  if (dtype == TENON_FLOAT8_E8M0) {
    if (code == detail::power_nan) return std::numeric_limits<float>::quiet_NaN();
    return std::ldexp(1.0F, static_cast<int>(code) - detail::power_bias);
  }
  if (is_float(dtype)) return detail::SmallFloat::of(dtype).decode(code);
  const auto [least, most] = integer_range(dtype);
  return static_cast<float>(code > most ? code + 2 * least : int64_t{code});
}

/// Rounds to nearest, ties to even. Integers wrap, and take 0 for what is not finite.
inline unsigned encode_narrow(tenon_dtype dtype, double number, Narrowing how = {}) {
  if (dtype == TENON_FLOAT8_E8M0) return detail::encode_power(std::abs(number), how);
  if (is_float(dtype)) return detail::SmallFloat::of(dtype).encode(number, how.saturate);
  if (!std::isfinite(number)) return 0;
  const auto low = static_cast<int>(std::fmod(std::nearbyint(number), 256));
  return static_cast<unsigned>(low) & ((1U << dtype_info(dtype).bits) - 1);
}

/// One element of a dense tensor of a narrow dtype.
inline float load_narrow(const std::byte* elements, tenon_dtype dtype, size_t index) {
  return decode_narrow(dtype, load_code(elements, dtype_info(dtype).bits, index));
}

inline void store_narrow(std::byte* elements, tenon_dtype dtype, size_t index, double number,
                         Narrowing how = {}) {
  store_code(elements, dtype_info(dtype).bits, index, encode_narrow(dtype, number, how));
}

}  // namespace tenon::sdk
