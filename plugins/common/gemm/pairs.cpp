// Rounds floats to pairs of bfloat16, and gives the tiles two ways to multiply those.
#include "common/gemm/pairs.hpp"

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/gemm/pairs.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToUnsigned<Tag> words;

HWY_INLINE auto high_half(hn::Vec<decltype(words)> bits) {
  return bits & hn::Set(words, 0xFFFF0000U);
}

/// On any processor: a bfloat16 is the high half of a float.
struct WidenedPairs {
  static constexpr int parts = 2;

  static HWY_INLINE Vector take(int part, Vector pair) {
    const auto bits = hn::BitCast(words, pair);
    return hn::BitCast(tag, part == 0 ? hn::ShiftLeft<16>(bits) : high_half(bits));
  }
  static HWY_INLINE void add(Vector a, Vector b, Vector& sum) { add_product(a, b, sum); }
};

#if HWY_TARGET == HWY_AVX3
/// With AVX-512 BF16, which Highway 1.0 has no operation for.
struct NativePairs {
  static constexpr int parts = 1;

  static HWY_INLINE Vector take(int /*part*/, Vector pair) { return pair; }
  static HWY_INLINE void add(Vector a, Vector b, Vector& sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
};
#endif

/// The nearest bfloat16, ties to even, in the high half of each word.
HWY_INLINE auto rounded(Vector value) {
  const auto bits = hn::BitCast(words, value);
  const auto is_odd = hn::ShiftRight<16>(bits) & hn::Set(words, 1);
  const auto is_number = hn::RebindMask(words, hn::Eq(value, value));
  return hn::IfThenElse(is_number, bits + is_odd + hn::Set(words, 0x7FFF),
                        hn::Set(words, 0x7FC00000U));
}

HWY_INLINE Vector paired(Vector first, Vector second) {
  return hn::BitCast(tag, hn::ShiftRight<16>(rounded(first)) | high_half(rounded(second)));
}

HWY_INLINE Vector paired_neighbours(const float* terms, [[maybe_unused]] bool is_native) {
#if HWY_TARGET == HWY_AVX3
  // This takes subnormal numbers for zero, as the dot product does.
  if (is_native) {
    Vector pairs;
    asm volatile("vcvtne2ps2bf16 %1, %2, %0"
                 : "=v"(pairs.raw)
                 : "v"(hn::LoadU(tag, terms).raw), "v"(hn::LoadU(tag, terms + lanes).raw));
    return pairs;
  }
#endif
  Vector first;
  Vector second;
  hn::LoadInterleaved2(tag, terms, first, second);
  return paired(first, second);
}

}  // namespace

bool has_native_pairs() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

void multiply_pairs(const PanelProduct& product) {
#if HWY_TARGET == HWY_AVX3
  if (has_native_pairs()) return multiply_in_tiles<NativePairs>(product);
#endif
  multiply_in_tiles<WidenedPairs>(product);
}

void pair_rows(const float* source, int64_t rows, int64_t terms, float* pairs) {
  const bool is_native = has_native_pairs();
  for (int64_t row = 0; row < rows; ++row, source += terms, pairs += pair_count(terms)) {
    int64_t at = 0;
    for (; at + 2 * lanes <= terms; at += 2 * lanes) {
      hn::StoreU(paired_neighbours(source + at, is_native), tag, pairs + at / 2);
    }
    if (at == terms) continue;
    float rest[2 * lanes] = {};
    std::copy(source + at, source + terms, rest);
    store_first(paired_neighbours(rest, is_native), pairs + at / 2, pair_count(terms - at));
  }
}

void pair_columns(const float* source, int64_t terms, int64_t columns, float* pairs) {
  for (int64_t term = 0; term < terms; term += 2, source += 2 * columns, pairs += columns) {
    for (int64_t at = 0; at < columns; at += lanes) {
      const int64_t count = std::min(lanes, columns - at);
      const Vector second =
          term + 1 < terms ? load_first(source + columns + at, count) : hn::Zero(tag);
      store_first(paired(load_first(source + at, count), second), pairs + at, count);
    }
  }
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common::gemm {

HWY_EXPORT(has_native_pairs);
HWY_EXPORT(multiply_pairs);
HWY_EXPORT(pair_rows);
HWY_EXPORT(pair_columns);

double pair_time_share() {
  return TENON_DISPATCH(has_native_pairs)() ? 0.55 : 1.4;
}

void pair_along_rows(const float* source, int64_t rows, int64_t terms, float* pairs) {
  TENON_DISPATCH(pair_rows)(source, rows, terms, pairs);
}

void pair_down_columns(const float* source, int64_t terms, int64_t columns, float* pairs) {
  TENON_DISPATCH(pair_columns)(source, terms, columns, pairs);
}

void multiply_pair_panel(const PanelProduct& product) {
  TENON_DISPATCH(multiply_pairs)(product);
}

}  // namespace tenon::common::gemm
#endif
