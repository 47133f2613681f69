// Division by a multiplication and a shift, since a GPU has no divider.
#pragma once

#include <bit>
#include <cstdint>

namespace tenon::cuda {

/// access.cu's Divisor. With s = ceil(log2(value)), 2^s / value is 1 + f for an f in [0, 1). For
/// n < 2^(w - 1), n / value is (n + (n * m >> w)) >> s, where m = floor(f * 2^w) + 1: m is too
/// large by at most 1, which adds less than 1 / value to the quotient. `fraction` is floor(f *
/// 2^64), so its upper half serves w = 32.
struct Divisor {
  /// `number` is positive.
  explicit Divisor(int64_t number)
      : value(number), shift(std::bit_width(static_cast<uint64_t>(number) - 1)) {
    __extension__ using Wide = unsigned __int128;
    const uint64_t excess = (uint64_t{1} << shift) - static_cast<uint64_t>(number);
    fraction = static_cast<uint64_t>((Wide{excess} << 64) / static_cast<uint64_t>(number));
  }

  int64_t value;
  uint64_t fraction = 0;
  int64_t shift;
};

}  // namespace tenon::cuda
