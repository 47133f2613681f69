// Neighbouring sums that grow together: the inner loop of MatMul and of the convolutions.
#pragma once

#include <array>
#include <cstdint>

namespace tenon::reference {

inline constexpr int64_t block_size = 32;

template <class Element>
using Block = std::array<Element, block_size>;

template <class Sum>
void add_scaled(Block<Sum>& sums, Sum factor, const Block<Sum>& terms) {
  for (int64_t i = 0; i < block_size; ++i) sums[i] += factor * terms[i];
}

}  // namespace tenon::reference
