// The ways to sum one chunk of a tile: staged rows of the input against the codes of its strips.
//
// Each is a class with `add_turn`, for the next turn_depth steps, and `total`. That is the sum of
// element * (code - middle) for floats, times code_lift, and of element * code for
// integers.
#if defined(TENON_WEIGHTS_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_WEIGHTS_DOTS_INL
#undef TENON_WEIGHTS_DOTS_INL
#else
#define TENON_WEIGHTS_DOTS_INL
#endif

#include <cstring>

#include "common/gemm/sums-inl.hpp"
#include "cpu/weights/packed.hpp"

#undef TENON_HAS_BYTE_DOTS
#define TENON_HAS_BYTE_DOTS (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4)

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::weights::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace floats = common::gemm::HWY_NAMESPACE;

using floats::lanes;
using floats::tag;
using floats::Vector;

constexpr hn::RebindToUnsigned<floats::Tag> word_tag;
constexpr hn::RebindToSigned<floats::Tag> integer_tag;
using Words = hn::Vec<decltype(word_tag)>;
using Integers = hn::Vec<decltype(integer_tag)>;

/// The rows of a tile that keeps one vector of partial sums for each row and strip.
constexpr int64_t most_tile_rows = floats::tile_vectors == 4 ? 6 : 4;

/// Loads a word, and asks for the same word of the next tile. The processor's own prefetcher loses
/// a third of the bandwidth on strips of a few pages.
HWY_INLINE Words load_word(const uint32_t* word, const uint32_t* upcoming) {
  __builtin_prefetch(upcoming, 0, 2);
  Words loaded = hn::Load(word_tag, word);
#if HWY_TARGET == HWY_AVX3
  asm("" : "+v"(loaded.raw));  // or GCC loads it again for each of its codes
#endif
  return loaded;
}

/// Where a tile reads its strips, and prefetches the next tile's.
class StripCursor {
 public:
  HWY_INLINE StripCursor(const uint32_t* first, int64_t strip_codes) {
    TENON_UNROLL
    for (int64_t j = 0; j < 2 * tile_strips; ++j) strips_[j] = first + j * strip_codes;
  }

  HWY_INLINE void load(int64_t word, Words (&words)[tile_strips]) const {
    TENON_UNROLL
    for (int64_t j = 0; j < tile_strips; ++j) {
      words[j] = load_word(strips_[j] + word * lanes, strips_[tile_strips + j] + word * lanes);
    }
  }

  HWY_INLINE void skip(int64_t words) {
    TENON_UNROLL
    for (const uint32_t*& strip : strips_) {
      strip += words * lanes;
      floats::hide_origin(strip);
    }
  }

 private:
  const uint32_t* strips_[2 * tile_strips];
};

template <int Bits>
HWY_INLINE Words middles() {
  return hn::Set(word_tag, Bits == 4 ? 0x88888888U : 0x80808080U);
}

/// One code of each lane, less the middle. `place` must be a constant once loops are unrolled.
template <int Bits>
HWY_INLINE Vector centred_code(Words word, int place) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (Bits == 4) {
    // A permutation reads just 4 bits of each index, so it masks, subtracts and converts.
    const Words indices = place == 0 ? word : hn::ShiftRightSame(word, Bits * place);
    return Vector{_mm512_permutexvar_ps(indices.raw, hn::Iota(tag, -8).raw)};
  }
#endif
  const int above = 32 - Bits * (place + 1);
  const Words centred = word ^ middles<Bits>();
  const Words highest = above == 0 ? centred : hn::ShiftLeftSame(centred, above);
  return hn::ConvertTo(tag, hn::ShiftRight<32 - Bits>(hn::BitCast(integer_tag, highest)));
}

/// The factor that lifted_code leaves in its result.
constexpr float code_lift(int64_t bits) {
  if (bits == 8) return 0x1p24F;
  return HWY_TARGET == HWY_AVX3 ? 1 : 0x1p28F;
}

/// As centred_code, but left at the top of its lane, where one instruction can move a byte.
template <int Bits>
HWY_INLINE Vector lifted_code(Words word, int place) {
  if constexpr (code_lift(Bits) == 1) return centred_code<Bits>(word, place);
  Words bytes = word ^ middles<Bits>();
  if constexpr (Bits == 4) {
    bytes = (place % 2 == 0 ? hn::ShiftLeft<4>(bytes) : bytes) & hn::Set(word_tag, 0xF0F0F0F0U);
    place /= 2;
  }
  Words lifted = hn::ShiftLeftSame(bytes, 24 - 8 * place);
#if HWY_TARGET == HWY_SCALAR
  lifted &= hn::Set(word_tag, 0xFF000000U);
#else
  if (place != 0) {
    // Each lane's top byte names its source among 16, and 0x80 clears the others.
    const Words lane_starts = hn::ShiftLeft<26>(hn::Iota(word_tag, 0) & hn::Set(word_tag, 3));
    const Words sources =
        lane_starts | hn::Set(word_tag, static_cast<uint32_t>(place) << 24 | 0x808080U);
    lifted = hn::TableLookupBytesOr0(bytes, sources);
  }
#endif
  return hn::ConvertTo(tag, hn::BitCast(integer_tag, lifted));
}

/// sum += weight * element. One row is bound by the count of instructions rather than of loads, so
/// there the multiplication broadcasts the element itself.
template <int64_t Rows>
HWY_INLINE void add_weighted(Vector weight, const float& element, Vector& sum) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (Rows == 1) {
    asm("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum.raw) : "v"(weight.raw), "m"(element));
    return floats::keep_apart(weight, sum);
  }
#endif
  floats::add_product(hn::Set(tag, element), weight, sum);
}

template <int Bits, int64_t Rows>
class FloatDots {
 public:
  static constexpr bool is_rounded = false;
  static constexpr bool is_scaled = code_lift(Bits) != 1;
  static constexpr int64_t rows = Rows;
  static constexpr int64_t turn_words = turn_depth * Bits / 32;
  static constexpr int64_t turn_floats = turn_depth;

  HWY_INLINE FloatDots() {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows * chains * tile_strips; ++i) sums_[i] = hn::Zero(tag);
  }

  HWY_INLINE void add_turn(const StripCursor& codes, const float* a, int64_t a_stride) {
    TENON_UNROLL
    for (int64_t w = 0; w < turn_words; ++w) {
      Words words[tile_strips];
      codes.load(w, words);
      TENON_UNROLL
      for (int place = 0; place < 32 / Bits; ++place, ++a) add_step(words, place, a, a_stride);
    }
  }

  HWY_INLINE Vector total(int64_t row, int64_t strip) const {
    const Vector* sums = sums_ + (row * tile_strips + strip) * chains;
    const Vector sum = chains == 1 ? sums[0] : sums[0] + sums[chains - 1];
    return lifts ? sum : sum * hn::Set(tag, code_lift(Bits));
  }

 private:
  /// One row has too few sums to cover the latency of an FMA, so odd steps get their own.
  static constexpr int64_t chains = Rows == 1 ? 2 : 1;
  /// With 16 registers, more rows leave none for the shuffles' constants.
  static constexpr bool lifts = Rows <= 2 || floats::tile_vectors == 4;

  HWY_INLINE void add_step(const Words (&words)[tile_strips], int place, const float* a,
                           int64_t a_stride) {
    TENON_UNROLL
    for (int64_t j = 0; j < tile_strips; ++j) {
      const Vector weight =
          lifts ? lifted_code<Bits>(words[j], place) : centred_code<Bits>(words[j], place);
      TENON_UNROLL
      for (int64_t i = 0; i < Rows; ++i) {
        Vector& sum = sums_[(i * tile_strips + j) * chains + place % chains];
        add_weighted<Rows>(weight, a[i * a_stride], sum);
      }
    }
  }

  Vector sums_[Rows * tile_strips * chains];
};

#if TENON_HAS_BYTE_DOTS

/// Adds to each lane the products of its four codes with its four int8. With VNNI a lane is one
/// sum. Without, it is two of int16, which hold a chunk of 4-bit codes: 16 * 15 * 127 < 2^15.
template <bool Vnni>
HWY_INLINE void add_byte_products(Words codes, Integers elements, Integers& sums) {
  if constexpr (Vnni && HWY_TARGET == HWY_AVX3) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(codes.raw), "v"(elements.raw));
  } else if constexpr (Vnni) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(codes.raw), "x"(elements.raw));
  } else {
    // With intrinsics for the addition, GCC moves the sums from register to register.
#if HWY_TARGET == HWY_AVX3
    asm("vpaddw %1, %0, %0" : "+v"(sums.raw) : "v"(_mm512_maddubs_epi16(codes.raw, elements.raw)));
#elif HWY_TARGET == HWY_AVX2
    asm("vpaddw %1, %0, %0" : "+x"(sums.raw) : "x"(_mm256_maddubs_epi16(codes.raw, elements.raw)));
#else
    sums.raw = _mm_add_epi16(sums.raw, _mm_maddubs_epi16(codes.raw, elements.raw));
#endif
  }
}

/// The sum of each lane's two int16, times a factor.
HWY_INLINE Integers joined_halves(Integers sums, int16_t factor) {
#if HWY_TARGET == HWY_AVX3
  return Integers{_mm512_madd_epi16(sums.raw, _mm512_set1_epi16(factor))};
#elif HWY_TARGET == HWY_AVX2
  return Integers{_mm256_madd_epi16(sums.raw, _mm256_set1_epi16(factor))};
#else
  return Integers{_mm_madd_epi16(sums.raw, _mm_set1_epi16(factor))};
#endif
}

/// Without VNNI, 8-bit codes would saturate, so their halves are summed apart.
constexpr int64_t planes_of(int bits, bool vnni) {
  return bits == 8 && !vnni ? 2 : 1;
}

template <int Bits, int64_t Rows, bool Vnni>
class IntegerDots {
 public:
  static constexpr bool is_rounded = true;
  static constexpr bool is_scaled = true;
  static constexpr float middle = 1 << (Bits - 1);
  static constexpr int64_t rows = Rows;
  static constexpr int64_t turn_words = turn_depth * Bits / 32;
  static constexpr int64_t turn_floats = turn_depth / 4;

  HWY_INLINE IntegerDots() {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows * tile_strips * planes; ++i) sums_[i] = hn::Zero(integer_tag);
  }

  /// Against 4-bit codes, each 8 elements are staged with the even ones first.
  HWY_INLINE void add_turn(const StripCursor& codes, const float* a, int64_t a_stride) {
    constexpr int halves = Bits == 8 && Vnni ? 1 : 2;
    const Words mask = hn::Set(word_tag, halves == 1 ? ~0U : 0x0F0F0F0FU);
    TENON_UNROLL
    for (int64_t w = 0; w < turn_words; ++w, a += 8 / Bits) {
      Words words[tile_strips];
      codes.load(w, words);
      TENON_UNROLL
      for (int half = 0; half < halves; ++half) {
        Words bytes[tile_strips];
        TENON_UNROLL
        for (int64_t j = 0; j < tile_strips; ++j) {
          bytes[j] = (half == 0 ? words[j] : hn::ShiftRight<4>(words[j])) & mask;
        }
        add_four_steps(bytes, half % planes, Bits == 4 ? a + half : a, a_stride);
      }
    }
  }

  HWY_INLINE Vector total(int64_t row, int64_t strip) const {
    const Integers* sums = sums_ + (row * tile_strips + strip) * planes;
    Integers sum = Vnni ? sums[0] : joined_halves(sums[0], 1);
    if constexpr (planes == 2) sum += joined_halves(sums[1], 16);
    return hn::ConvertTo(tag, sum);
  }

 private:
  static constexpr int64_t planes = planes_of(Bits, Vnni);

  HWY_INLINE void add_four_steps(const Words (&bytes)[tile_strips], int64_t plane, const float* a,
                                 int64_t a_stride) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      int32_t four = 0;
      std::memcpy(&four, a + i * a_stride, sizeof four);
      const Integers elements = hn::Set(integer_tag, four);
      TENON_UNROLL
      for (int64_t j = 0; j < tile_strips; ++j) {
        add_byte_products<Vnni>(bytes[j], elements, sums_[(i * tile_strips + j) * planes + plane]);
      }
    }
  }

  Integers sums_[Rows * tile_strips * planes];
};

#endif

}  // namespace tenon::cpu::weights::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
