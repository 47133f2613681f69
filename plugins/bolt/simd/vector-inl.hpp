// The vector type that holds one pixel of a channel block, compiled once for each Highway target.
#if defined(TENON_BOLT_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_BOLT_VECTOR_INL
#undef TENON_BOLT_VECTOR_INL
#else
#define TENON_BOLT_VECTOR_INL
#endif

#include <hwy/highway.h>

#include "bolt/blocks.hpp"
#include "common/expression/activation.hpp"
#include "common/vector_math-inl.hpp"

#ifndef TENON_UNROLL
/// Arrays of vectors stay in registers only if every loop over them is unrolled in full.
#define TENON_UNROLL _Pragma("GCC unroll 64")
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = common::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Tag>;

inline constexpr int64_t width = hn::MaxLanes(Tag());
inline constexpr bool many_registers = has_many_registers(HWY_TARGET);

HWY_INLINE Vector load(const float* from) {
  return hn::LoadU(Tag(), from);
}

HWY_INLINE void store(Vector value, float* to) {
  hn::StoreU(value, Tag(), to);
}

HWY_INLINE Vector splat(float value) {
  return hn::Set(Tag(), value);
}

HWY_INLINE Vector zero() {
  return hn::Zero(Tag());
}

/// The same pointer, hidden from the optimiser. Accesses near it then use it with a constant
/// offset, where GCC would work out each address beforehand and run out of registers.
template <class T>
HWY_INLINE T* anchored(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

/// Makes the compiler compute a value here, and not load it again for each of its uses.
HWY_INLINE Vector in_register(Vector value) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm volatile("" : "+v"(value.raw));
#endif
  return value;
}

/// Starts to fetch a line into the second-level cache. The address need not be valid.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
}

HWY_INLINE void prefetch(const float* base, int64_t offset) {
  prefetch(reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(offset) * sizeof(float));
}

/// The same, into the first-level cache.
HWY_INLINE void prefetch_near(const float* base, int64_t offset) {
  const auto address =
      reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(offset) * sizeof(float);
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 3);  // NOLINT(*-int-to-ptr)
}

/// Applies an activation of the kind `clamp` to values that are still in registers.
template <int count>
HWY_INLINE void clamp_all(Vector (&values)[count], const common::Activation& activation) {
  if (activation.kind != common::Activation::Kind::clamp) return;
  const Vector low = splat(activation.low);
  TENON_UNROLL for (Vector& value : values) value = math::at_least(value, low);
  if (activation.high == std::numeric_limits<float>::infinity()) return;
  const Vector high = splat(activation.high);
  TENON_UNROLL for (Vector& value : values) value = math::at_most(value, high);
}

/// Whether an activation is left for a second pass, because clamp_all does not apply it.
HWY_INLINE bool needs_second_pass(const common::Activation& activation) {
  using Kind = common::Activation::Kind;
  return activation.kind != Kind::none && activation.kind != Kind::clamp;
}

}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
