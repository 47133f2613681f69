// Machine words: moving elements by their size alone, and dividing positions quickly.
#pragma once

#include <cstdint>

namespace tenon::common {

/// Calls `visitor(Word{})` with the unsigned integer of `bytes` bytes: 1, 2, 4 or 8.
template <class Visitor>
decltype(auto) with_word(int64_t bytes, const Visitor& visitor) {
  if (bytes == 4) return visitor(uint32_t{});
  if (bytes == 8) return visitor(uint64_t{});
  if (bytes == 2) return visitor(uint16_t{});
  return visitor(uint8_t{});
}

/// For numbers that are not negative. Some processors divide 32 bits three times as fast as 64.
constexpr int64_t quotient(int64_t value, int64_t divisor) {
  if (((value | divisor) >> 32) != 0) return value / divisor;
  return static_cast<uint32_t>(value) / static_cast<uint32_t>(divisor);
}

}  // namespace tenon::common
