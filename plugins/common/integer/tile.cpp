// One tile for every dot product and instruction set, which only `add_dot` tells apart, and one for
// bursts.
#include "common/integer/tile.hpp"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/integer/tile.cpp"
#include <hwy/foreach_target.h>

#include "common/integer/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::integer::HWY_NAMESPACE {
namespace {

#ifdef TENON_X86

/// Given an intrinsic here, g++ copies each sum between registers at every step.
HWY_INLINE void accumulate(Integers& sums, Integers terms) {
#if HWY_TARGET == HWY_SSE4
  sums += terms;
#else
  asm("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(terms.raw));
#endif
}

/// VNNI is written in assembly because Highway's targets are compiled without it.
template <Dot dot>
HWY_INLINE void add_dot(Integers& sums, Integers input, Integers weights) {
  const auto x = input.raw;
  const auto w = weights.raw;
  if constexpr (dot == Dot::words) {
    accumulate(sums, {TENON_X86(madd_epi16)(x, w)});
  } else if constexpr (dot == Dot::bytes) {
    const auto pairs = TENON_X86(maddubs_epi16)(x, w);
    accumulate(sums, {TENON_X86(madd_epi16)(pairs, TENON_X86(set1_epi16)(1))});
  } else if constexpr (dot == Dot::emulated_vnni) {
    const auto even_x = TENON_X86(srli_epi16)(TENON_X86(slli_epi16)(x, 8), 8);
    const auto even_w = TENON_X86(srai_epi16)(TENON_X86(slli_epi16)(w, 8), 8);
    add_dot<Dot::words>(sums, {even_x}, {even_w});
    add_dot<Dot::words>(sums, {TENON_X86(srli_epi16)(x, 8)}, {TENON_X86(srai_epi16)(w, 8)});
  } else if constexpr (dot == Dot::vnni_words && HWY_TARGET == HWY_AVX3) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(x), "v"(w));
  } else if constexpr (dot == Dot::vnni_words) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(x), "x"(w));
  } else if constexpr (HWY_TARGET == HWY_AVX3) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(x), "v"(w));
  } else {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(x), "x"(w));
  }
}

#else

template <Dot dot>
HWY_INLINE void add_dot(Integers& sums, Integers input, Integers weights) {
  const auto even = [](Integers pair)
                        HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pair)); };
  sums += even(input) * even(weights);
  sums += hn::ShiftRight<16>(input) * hn::ShiftRight<16>(weights);
}

#endif

/// Calls `add(sums, input, weights)` for each vector of a tile, and moves `next` past the weights.
template <auto add, int64_t rows, int64_t vectors>
HWY_INLINE void add_step(Integers (&sums)[rows][vectors], const uint8_t* (&inputs)[rows],
                         int64_t offset, const int32_t*& next) {
  Integers weights[vectors];
  TENON_UNROLL
  for (int64_t v = 0; v < vectors; ++v, next += lanes) weights[v] = hn::Load(di, next);
  TENON_UNROLL
  for (int64_t r = 0; r < rows; ++r) {
    int32_t word = 0;
    std::memcpy(&word, inputs[r] + offset, sizeof word);
    const Integers input = hn::Set(di, word);
    TENON_UNROLL
    for (int64_t v = 0; v < vectors; ++v) add(sums[r][v], input, weights[v]);
  }
}

template <int64_t rows>
HWY_INLINE void fetch_rows(const Rows& wanted, int64_t first_row) {
  constexpr int64_t cache_line = 64;
  for (int64_t i = 0; i < wanted.size; i += cache_line) {
    const std::byte* line = wanted.first + first_row * wanted.stride + i;
    TENON_UNROLL
    for (int64_t r = 0; r < rows; ++r, line += wanted.stride) __builtin_prefetch(line);
  }
}

template <Dot dot, int64_t rows, int64_t vectors>
HWY_INLINE void multiply_tile(Strip& strip, int64_t first_row) {
  constexpr int64_t sums_stride = tile_vectors(HWY_TARGET) * lanes;
  fetch_rows<rows>(strip.wanted, first_row);
  const uint8_t* inputs[rows];
  Integers sums[rows][vectors];
  TENON_UNROLL
  for (int64_t r = 0; r < rows; ++r) {
    inputs[r] = in_register(strip.input + strip.starts[first_row + r]);
    const int32_t* initial = strip.initial + (first_row + r) * strip.initial_stride;
    TENON_UNROLL
    for (int64_t v = 0; v < vectors; ++v) sums[r][v] = hn::Load(di, initial + v * lanes);
  }
  const int32_t* next = strip.weights;
  const char* ahead = strip.ahead;
  // With AVX2 it is the count of instructions that limits a tile, so its loop takes two steps.
  constexpr bool takes_pairs = HWY_TARGET == HWY_AVX2 && rows > 2;
  const int64_t ahead_step = strip.ahead_step * (takes_pairs ? 2 : 1);
  const int32_t* offset = strip.offsets;
  const int32_t* const end = offset + strip.steps;
  if (takes_pairs && strip.steps % 2 != 0) add_step<add_dot<dot>>(sums, inputs, *offset++, next);
  while (offset != end) {
    __builtin_prefetch(ahead, 0, 2);
    ahead += ahead_step;
    add_step<add_dot<dot>>(sums, inputs, *offset++, next);
    if (takes_pairs) add_step<add_dot<dot>>(sums, inputs, *offset++, next);
  }
  strip.ahead = ahead;
  int32_t* target = strip.sums + first_row * sums_stride;
  TENON_UNROLL
  for (int64_t r = 0; r < rows; ++r, target += sums_stride) {
    TENON_UNROLL
    for (int64_t v = 0; v < vectors; ++v) hn::Store(sums[r][v], di, target + v * lanes);
  }
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
/// The sums of a burst have 16 bits.
HWY_INLINE void start_burst(Integers& sums, Integers input, Integers weights) {
  sums.raw = TENON_X86(maddubs_epi16)(input.raw, weights.raw);
}

HWY_INLINE void add_to_burst(Integers& sums, Integers input, Integers weights) {
  const auto pairs = TENON_X86(maddubs_epi16)(input.raw, weights.raw);
  asm("vpaddw %1, %0, %0" : "+v"(sums.raw) : "v"(pairs));
}

template <int64_t rows, int64_t vectors>
HWY_INLINE void end_burst(const Integers (&sums)[rows][vectors], int32_t* totals) {
  TENON_UNROLL
  for (int64_t r = 0; r < rows; ++r) {
    TENON_UNROLL
    for (int64_t v = 0; v < vectors; ++v, totals += lanes) {
      const Integers wide{TENON_X86(madd_epi16)(sums[r][v].raw, TENON_X86(set1_epi16)(1))};
      hn::Store(wide + hn::Load(di, totals), di, totals);
    }
  }
}

/// The registers hold one burst, and the totals wait in the first-level cache.
template <int64_t rows>
HWY_NOINLINE void multiply_tile_in_bursts(Strip& strip, int64_t first_row) {
  constexpr int64_t vectors = tile_vectors(HWY_TARGET);
  fetch_rows<rows>(strip.wanted, first_row);
  int32_t* const totals = strip.sums + first_row * vectors * lanes;
  const uint8_t* inputs[rows];
  TENON_UNROLL
  for (int64_t r = 0; r < rows; ++r) {
    inputs[r] = in_register(strip.input + strip.starts[first_row + r]);
    const int32_t* initial = strip.initial + (first_row + r) * strip.initial_stride;
    TENON_UNROLL
    for (int64_t v = 0; v < vectors; ++v) {
      hn::Store(hn::Load(di, initial + v * lanes), di, totals + (r * vectors + v) * lanes);
    }
  }
  const int32_t* next = strip.weights;
  const uint8_t* length = strip.bursts;
  const char* ahead = strip.ahead;
  const int64_t ahead_step = strip.ahead_step;
  const int32_t* const end = strip.offsets + strip.steps;
  for (const int32_t* offset = strip.offsets; offset != end;) {
    // Lengths may come from a damaged file.
    const int32_t* const burst_end = offset + std::min<int64_t>(*length++, end - offset);
    Integers sums[rows][vectors];
    __builtin_prefetch(ahead += ahead_step, 0, 2);
    add_step<start_burst>(sums, inputs, *offset++, next);
    while (offset < burst_end) {
      __builtin_prefetch(ahead += ahead_step, 0, 2);
      add_step<add_to_burst>(sums, inputs, *offset++, next);
    }
    end_burst(sums, totals);
  }
  strip.ahead = ahead;
}
#endif

/// Calls `tile.operator()<height>(first row)` for tiles that cover some rows. A short tile waits
/// for its weights, so tiles of the two greatest heights take all that they can.
template <class Tile>
HWY_INLINE void for_tiles(int64_t rows, const Tile& tile) {
  constexpr int64_t most = tile_rows(HWY_TARGET);
  const auto suits_tallest = [](int64_t left) {
    return left >= most && (left % most == 0 || left % (most - 1) != 0);
  };
  int64_t row = 0;
  for (; suits_tallest(rows - row); row += most) tile.template operator()<most>(row);
  for (; row + most - 1 <= rows; row += most - 1) tile.template operator()<most - 1>(row);
  for (; row + 2 <= rows; row += 2) tile.template operator()<2>(row);
  if (row < rows) tile.template operator()<1>(row);
}

template <Dot dot, int64_t vectors>
HWY_FLATTEN void multiply_strip(Strip& strip) {
  for_tiles(strip.rows, [&]<int64_t rows>(int64_t row)
                            HWY_ATTR { multiply_tile<dot, rows, vectors>(strip, row); });
}

template <Dot dot, int64_t most_vectors = tile_vectors(HWY_TARGET)>
Multiply of_width(int64_t vectors) {
  if constexpr (most_vectors > 1) {
    if (vectors < most_vectors) return of_width<dot, most_vectors - 1>(vectors);
  }
  return multiply_strip<dot, most_vectors>;
}

}  // namespace

Multiply choose_multiply([[maybe_unused]] Dot dot, int64_t vectors) {
#ifdef TENON_X86
  if (dot == Dot::bytes) return of_width<Dot::bytes>(vectors);
  if (dot == Dot::emulated_vnni) return of_width<Dot::emulated_vnni>(vectors);
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  if (dot == Dot::vnni_words) return of_width<Dot::vnni_words>(vectors);
  if (dot == Dot::vnni) return of_width<Dot::vnni>(vectors);
#endif
  return of_width<Dot::words>(vectors);
}

Multiply choose_burst_multiply() {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return [](Strip& strip) HWY_ATTR {
    for_tiles(strip.rows, [&]<int64_t rows>(int64_t row)
                              HWY_ATTR { multiply_tile_in_bursts<rows>(strip, row); });
  };
#else
  return nullptr;
#endif
}

}  // namespace tenon::common::integer::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common::integer {

HWY_EXPORT(choose_multiply);
HWY_EXPORT(choose_burst_multiply);

Multiply find_multiply(Dot dot, int64_t vectors) {
  return TENON_DISPATCH(choose_multiply)(dot, vectors);
}

Multiply find_burst_multiply() {
  return TENON_DISPATCH(choose_burst_multiply)();
}

}  // namespace tenon::common::integer
#endif
