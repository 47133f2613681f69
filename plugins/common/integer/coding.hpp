// What the bytes of an operand stand for.
#pragma once

#include <tenon/sdk/node.hpp>

#include <cstdint>
#include <optional>

namespace tenon::common::integer {

/// The kernels know only unsigned bytes. An int8 is read with its top bit flipped, which adds 128
/// to it; the zero point and the bounds here have had the same done to them.
struct Coding {
  Coding() = default;
  /// Of an 8-bit operand that is quantised as a whole, or that stands for itself.
  explicit Coding(const sdk::Operand& operand);

  float scale = 1;
  int32_t zero_point = 0;
  uint8_t flip = 0;
  /// What a result is clamped to.
  int32_t low = 0;
  int32_t high = UINT8_MAX;
};

constexpr bool is_byte(tenon_dtype dtype) {
  return dtype == TENON_UINT8 || dtype == TENON_INT8;
}

constexpr uint8_t flip_of(tenon_dtype dtype) {
  return dtype == TENON_INT8 ? 0x80 : 0;
}

/// Whether an operand has 8 bits, with one scale and zero point for all of it.
bool is_coded(const sdk::Operand& operand);

/// That of output 0, with the epilogue in its bounds. Nothing unless the output is coded and the
/// epilogue, if there is one, only clamps.
std::optional<Coding> result_coding(const sdk::Node& node);

inline uint8_t* bytes_of(const sdk::Tensor& tensor) {
  return reinterpret_cast<uint8_t*>(tensor.bytes());
}

}  // namespace tenon::common::integer
