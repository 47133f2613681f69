// Storage types for the two 16-bit floats. Arithmetic happens in float.
#pragma once

#include <bit>
#include <cstdint>

namespace tenon::sdk {

/// IEEE 754 binary16: 5 exponent bits, 10 fraction bits.
struct Float16 {
  Float16() = default;

  /// Rounds to nearest, ties to even.
  explicit Float16(float value) {
    const uint32_t word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7FFFFFFFU;
    uint32_t half = 0;
    if (magnitude > 0x7F800000U) {
      half = 0x7E00U;                       // NaN
    } else if (magnitude >= 0x47800000U) {  // 2^16 and up
      half = 0x7C00U;
    } else if (magnitude < 0x38800000U) {
      // Below 2^-14 halves are multiples of 2^-24, which is also the spacing of floats at 0.5.
      half = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
    } else {
      const uint32_t rebiased = magnitude - ((127U - 15U) << 23);
      half = (rebiased + 0xFFFU + ((rebiased >> 13) & 1U)) >> 13;
    }
    bits = static_cast<uint16_t>(((word >> 16) & 0x8000U) | half);
  }

  explicit operator float() const {
    const uint32_t magnitude = bits & 0x7FFFU;
    uint32_t word = (magnitude << 13) + ((127U - 15U) << 23);
    if (magnitude >= 0x7C00U) word |= 0x7F800000U;
    if (magnitude < 0x400U)
      word = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>(word | ((bits & 0x8000U) << 16));
  }

  uint16_t bits;
};

/// The upper half of a float.
struct BFloat16 {
  BFloat16() = default;

  /// Rounds to nearest, ties to even.
  explicit BFloat16(float value) {
    const uint32_t word = std::bit_cast<uint32_t>(value);
    const bool is_nan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    const uint32_t rounded = is_nan ? word | 0x400000U : word + 0x7FFFU + ((word >> 16) & 1U);
    bits = static_cast<uint16_t>(rounded >> 16);
  }

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

}  // namespace tenon::sdk
