// Transposes a square of vectors in registers, compiled once for each Highway target.
#if defined(TENON_COMMON_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_COMMON_TRANSPOSE_INL
#undef TENON_COMMON_TRANSPOSE_INL
#else
#define TENON_COMMON_TRANSPOSE_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::common::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Transposes as many vectors as they have lanes.
template <class D, size_t lanes>
HWY_INLINE void transpose_square([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D> (&rows)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (lanes == 8) {
    // Shuffles within 128 bits are the cheap ones, and two rounds of them transpose four by four.
    for (size_t first : {0, 4}) {
      hn::Vec<D>* v = rows + first;
      HWY_UNROLL(2)
      for (int round = 0; round < 2; ++round) {
        const hn::Vec<D> old[] = {v[0], v[1], v[2], v[3]};
        v[0] = hn::InterleaveLower(d, old[0], old[2]);
        v[1] = hn::InterleaveUpper(d, old[0], old[2]);
        v[2] = hn::InterleaveLower(d, old[1], old[3]);
        v[3] = hn::InterleaveUpper(d, old[1], old[3]);
      }
    }
    HWY_UNROLL(4)
    for (size_t i = 0; i < 4; ++i) {
      const auto lower = hn::ConcatLowerLower(d, rows[i + 4], rows[i]);
      rows[i + 4] = hn::ConcatUpperUpper(d, rows[i + 4], rows[i]);
      rows[i] = lower;
    }
  } else {
    // Each round rotates the bits of an element's index by one, until row and column have swapped.
    HWY_UNROLL(4)
    for (size_t round = 0; round < (lanes == 16 ? 4 : 2); ++round) {
      hn::Vec<D> next[lanes];
      HWY_UNROLL(8)
      for (size_t i = 0; i < lanes / 2; ++i) {
        next[i] = hn::ConcatEven(d, rows[2 * i + 1], rows[2 * i]);
        next[i + lanes / 2] = hn::ConcatOdd(d, rows[2 * i + 1], rows[2 * i]);
      }
      HWY_UNROLL(16)
      for (size_t i = 0; i < lanes; ++i) rows[i] = next[i];
    }
  }
#endif
}

}  // namespace tenon::common::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
