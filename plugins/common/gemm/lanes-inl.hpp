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

#include "common/vector_math-inl.hpp"

#ifndef TENON_UNROLL
/// An array of vectors stays in registers only if every loop over it is unrolled.
#define TENON_UNROLL _Pragma("GCC unroll 16")
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = common::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr Tag tag;
constexpr int64_t lanes = hn::MaxLanes(tag);
/// The vectors across a full tile, whose six rows then take three quarters of the registers.
constexpr int64_t tile_vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// Without mask registers a partial access is slow, so a whole vector goes the usual way.
constexpr bool masks_are_free = !HWY_MEM_OPS_MIGHT_FAULT;

HWY_INLINE Vector load_first(const float* source, int64_t count) {
  if (!masks_are_free && count == lanes) return hn::LoadU(tag, source);
  return math::load_partial(tag, source, static_cast<size_t>(count));
}

HWY_INLINE void store_first(Vector value, float* target, int64_t count) {
  if (!masks_are_free && count == lanes) return hn::StoreU(value, tag, target);
  math::store_partial(value, tag, target, static_cast<size_t>(count));
}

HWY_INLINE Vector clamp(Vector value, float low, float high) {
  return math::at_most(math::at_least(value, hn::Set(tag, low)), hn::Set(tag, high));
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
