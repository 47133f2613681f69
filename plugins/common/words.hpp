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

/// A positive number by which many positions are divided.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value)
      : value_(value), inverse_(UINT64_MAX / static_cast<uint64_t>(value) + 1) {}

  /// Below 2^32, multiplying by 2^64 / value rounded up errs by too little to change the result.
  int64_t divide(int64_t position) const {
    if (position < value_) return 0;
    if (inverse_ == 0 || (position >> 32) != 0) return position / value_;
    return static_cast<int64_t>(static_cast<__uint128_t>(position) * inverse_ >> 64);
  }

 private:
  int64_t value_;
  uint64_t inverse_;
};

}  // namespace tenon::common
