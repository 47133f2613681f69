// The vector of floats that the products work in, and partial loads and stores of it.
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

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
