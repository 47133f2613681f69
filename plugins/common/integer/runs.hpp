// Vector loops over runs of bytes. Each touches only the elements that it is given.
#pragma once

#include <array>
#include <cstdint>

#include "common/expression/operation.hpp"
#include "common/integer/coding.hpp"

namespace tenon::common::integer {

/// Each flips its elements; the second also widens them.
void copy_bytes(const uint8_t* from, int64_t count, uint8_t flip, uint8_t* to);
void widen_bytes(const uint8_t* from, int64_t count, uint8_t flip, int16_t* to);

/// Holds 0. `high` is NaN if any element is.
struct Interval {
  float low = 0;
  float high = 0;
};

Interval find_interval(const float* reals, int64_t count);

/// Exactly as QuantizeLinear does. The coding has no bounds but those of a byte.
void quantise(const float* reals, int64_t count, const Coding& coding, uint8_t* to);

/// Three planes of `count` bytes, `stride` apart, become `count` pixels.
void interleave_colours(const uint8_t* planes, int64_t stride, int64_t count, uint8_t* to);

/// In steps of the result, a sum is `a * a_factor + b * b_factor + shift`, and a product is
/// `(a - a_zero) * (b - b_zero) * a_factor`.
struct Combination {
  bool multiplies;
  float a_factor;
  float b_factor;
  float shift;
  Coding a;
  Coding b;
  Coding result;
};

void combine(Argument a, Argument b, int64_t count, const Combination& combination, uint8_t* to);

using ByteTable = std::array<uint8_t, 256>;

void look_up(const uint8_t* from, int64_t count, const ByteTable& table, uint8_t* to);

/// For each row, the position of the greatest byte after `flip`. Rows have under 2^23.
void find_greatest(const uint8_t* from, int64_t rows, int64_t length, uint8_t flip,
                   bool prefers_last, int64_t* positions);

}  // namespace tenon::common::integer
