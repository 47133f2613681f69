// Bytes into vectors of 32-bit lanes, and those back into an output.
#if defined(TENON_INTEGER_BYTES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_INTEGER_BYTES_INL
#undef TENON_INTEGER_BYTES_INL
#else
#define TENON_INTEGER_BYTES_INL
#endif

#include <hwy/highway.h>

#include <array>

#include "common/gemm/lanes-inl.hpp"
#include "common/integer/coding.hpp"

#undef TENON_X86
#if HWY_TARGET == HWY_AVX3
#define TENON_X86(operation) _mm512_##operation
#elif HWY_TARGET == HWY_AVX2
#define TENON_X86(operation) _mm256_##operation
#elif HWY_TARGET == HWY_SSE4
#define TENON_X86(operation) _mm_##operation
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::common::integer::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = common::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> df;
constexpr hn::ScalableTag<int32_t> di;
/// A byte for each float, and a whole vector of bytes.
constexpr hn::Rebind<uint8_t, hn::ScalableTag<float>> few_bytes;
constexpr hn::ScalableTag<uint8_t> all_bytes;
constexpr int64_t lanes = hn::MaxLanes(df);
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Integers = hn::Vec<hn::ScalableTag<int32_t>>;
using Bytes = hn::Vec<hn::ScalableTag<uint8_t>>;
/// As many lanes as a vector has bytes, on every target but the scalar one.
using Quad = std::array<Integers, 4>;

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from, int64_t count) {
  if (count == int64_t{hn::MaxLanes(D())}) return hn::LoadU(d, from);
  return math::load_partial(d, from, static_cast<size_t>(count));
}

template <class D>
HWY_INLINE void store(hn::Vec<D> value, D d, hn::TFromD<D>* to, int64_t count) {
  if (count == int64_t{hn::MaxLanes(D())}) return hn::StoreU(value, d, to);
  math::store_partial(value, d, to, static_cast<size_t>(count));
}

/// Keeps the compiler from taking an address apart, which costs x86 an operation at each use.
template <class T>
HWY_INLINE const T* in_register(const T* address) {
  asm("" : "+r"(address));
  return address;
}

/// Calls `body(first, count)` for each vector of `d` in a run; only the last may be partial.
template <class D, class Body>
HWY_INLINE void for_vectors(D /*d*/, int64_t length, const Body& body) {
  constexpr int64_t width = hn::MaxLanes(D());
  int64_t i = 0;
  for (; i + width <= length; i += width) body(i, width);
  if (i < length) body(i, length - i);
}

HWY_INLINE Integers load_integers(const uint8_t* from, int64_t count, uint8_t flip) {
  return hn::PromoteTo(di, hn::Xor(load(few_bytes, from, count), hn::Set(few_bytes, flip)));
}

HWY_INLINE Floats load_floats(const uint8_t* from, int64_t count, uint8_t flip) {
  return hn::ConvertTo(df, load_integers(from, count, flip));
}

/// Adding this rounds a small float, halves to even, and leaves the integer in its lowest bits.
constexpr float rounding_shifter = 0x1.8p23F;

/// Halves go to even. What int32 cannot hold may become its least value.
HWY_INLINE Integers nearest(Floats reals) {
#ifdef TENON_X86
  return {TENON_X86(cvtps_epi32)(reals.raw)};
#else
  return hn::NearestInt(reals);
#endif
}

#if HWY_TARGET != HWY_SCALAR
/// Each integer plus `zero`, saturated.
HWY_INLINE Bytes narrow_quad(const Quad& quad, hn::Vec<hn::ScalableTag<int16_t>> zero) {
#ifdef TENON_X86
  const auto words = [&](Integers a, Integers b) HWY_ATTR {
    return TENON_X86(adds_epi16)(TENON_X86(packs_epi32)(a.raw, b.raw), zero.raw);
  };
  // Packing stays within 128 bits, so each such block has four bytes from each vector.
  const Integers packed{TENON_X86(packus_epi16)(words(quad[0], quad[1]), words(quad[2], quad[3]))};
  if constexpr (lanes == 4) return hn::BitCast(all_bytes, packed);
  static constexpr auto order = [] {
    std::array<int32_t, lanes> places{};
    for (size_t i = 0; i < lanes; ++i) {
      places[i] = static_cast<int32_t>(i % (lanes / 4) * 4 + i / (lanes / 4));
    }
    return places;
  }();
  return hn::BitCast(all_bytes,
                     hn::TableLookupLanes(packed, hn::SetTableIndices(di, order.data())));
#else
  const auto bytes = [&](Integers a, Integers b) HWY_ATTR {
    const hn::Rebind<int16_t, decltype(di)> few;
    const auto words =
        hn::Combine(hn::Twice<decltype(few)>(), hn::DemoteTo(few, b), hn::DemoteTo(few, a));
    return hn::DemoteTo(hn::Half<decltype(all_bytes)>(), hn::SaturatedAdd(words, zero));
  };
  return hn::Combine(all_bytes, bytes(quad[2], quad[3]), bytes(quad[0], quad[1]));
#endif
}
#endif

/// Turns counts of an output's steps into its bytes.
class Rounder {
 public:
  HWY_INLINE explicit Rounder(const Coding& coding)
      : least_(hn::Set(df, static_cast<float>(coding.low - coding.zero_point))),
        most_(hn::Set(df, static_cast<float>(coding.high - coding.zero_point))),
        zero_(hn::Set(di, coding.zero_point + coding.flip)),
        zero_words_(hn::Set(hn::ScalableTag<int16_t>(), static_cast<int16_t>(coding.zero_point))),
        low_(hn::Set(all_bytes, static_cast<uint8_t>(coding.low))),
        flip_(hn::Set(all_bytes, coding.flip)) {}

  /// Within the output's range and whole, plus `rounding_shifter`.
  HWY_INLINE Floats shifted(Floats steps) const {
    return hn::Min(hn::Max(steps, least_), most_) + hn::Set(df, rounding_shifter);
  }

  HWY_INLINE void operator()(Floats steps, uint8_t* to, int64_t count) const {
    const Integers sum = hn::BitCast(di, shifted(steps)) + zero_;
    store(hn::TruncateTo(few_bytes, hn::BitCast(hn::ScalableTag<uint32_t>(), sum)), few_bytes, to,
          count);
  }

#if HWY_TARGET != HWY_SCALAR
  /// The faster way, for four vectors: `capped` for each, then `packed`.
  HWY_INLINE Integers capped(Floats steps) const { return nearest(hn::Min(steps, most_)); }
  HWY_INLINE Bytes packed(const Quad& quad) const {
    return hn::Max(narrow_quad(quad, zero_words_), low_) ^ flip_;
  }
#endif

 private:
  Floats least_;
  Floats most_;
  Integers zero_;
  hn::Vec<hn::ScalableTag<int16_t>> zero_words_;
  Bytes low_;
  Bytes flip_;
};

}  // namespace tenon::common::integer::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
