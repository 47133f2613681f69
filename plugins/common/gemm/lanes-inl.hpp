// Partial loads and stores, and the transposition of a square of vectors.
#if defined(TENON_GEMM_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_GEMM_LANES_INL
#undef TENON_GEMM_LANES_INL
#else
#define TENON_GEMM_LANES_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

#ifndef TENON_UNROLL
/// An array of vectors stays in registers only if every loop over it is unrolled.
#define TENON_UNROLL _Pragma("GCC unroll 16")
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr Tag tag;
constexpr int64_t lanes = hn::MaxLanes(tag);

/// The first `count` lanes, at most all; the rest are zero, and their memory is not touched.
HWY_INLINE Vector load_first(const float* source, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, source);
#else
  if (count == lanes) return hn::LoadU(tag, source);
#if HWY_TARGET == HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, source);
#else
  HWY_ALIGN float part[lanes] = {};
  std::copy_n(source, std::min(count, lanes), part);
  return hn::Load(tag, part);
#endif
#endif
}

HWY_INLINE void store_first(Vector value, float* target, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(tag, count), tag, target);
#else
  if (count == lanes) return hn::StoreU(value, tag, target);
#if HWY_TARGET == HWY_AVX2
  hn::BlendedStore(value, hn::FirstN(tag, count), tag, target);
#else
  HWY_ALIGN float part[lanes];
  hn::Store(value, tag, part);
  std::copy_n(part, std::min(count, lanes), target);
#endif
#endif
}

/// Keeps a NaN: x86 returns the second argument when either is one, and Arm returns the NaN.
HWY_INLINE Vector clamp(Vector value, Vector low, Vector high) {
  return hn::Min(high, hn::Max(low, value));
}

/// Each round sorts the square's elements by the lowest bit of their index, which rotates the bits
/// of that index by one; log2(lanes) rounds swap the bits of the row with those of the column.
HWY_INLINE void transpose([[maybe_unused]] Vector (&square)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
  TENON_UNROLL
  for (size_t round = 0; round < hwy::FloorLog2(lanes); ++round) {
    Vector sorted[lanes];
    TENON_UNROLL
    for (int64_t i = 0; i < lanes / 2; ++i) {
      sorted[i] = hn::ConcatEven(tag, square[2 * i + 1], square[2 * i]);
      sorted[i + lanes / 2] = hn::ConcatOdd(tag, square[2 * i + 1], square[2 * i]);
    }
    TENON_UNROLL
    for (int64_t i = 0; i < lanes; ++i) square[i] = sorted[i];
  }
#endif
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
