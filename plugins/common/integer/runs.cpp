// The loops over runs of bytes, for each instruction set.
#include "common/integer/runs.hpp"

#include <limits>

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/integer/runs.cpp"
#include <hwy/foreach_target.h>

#include "common/integer/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::integer::HWY_NAMESPACE {

HWY_FLATTEN void copy_run(const uint8_t* from, int64_t length, uint8_t flip, uint8_t* to) {
  for_vectors(all_bytes, length, [&](int64_t i, int64_t count) HWY_ATTR {
    const auto flipped = hn::Xor(load(all_bytes, from + i, count), hn::Set(all_bytes, flip));
    store(flipped, all_bytes, to + i, count);
  });
}

HWY_FLATTEN void widen_run(const uint8_t* from, int64_t length, uint8_t flip, int16_t* to) {
  const hn::ScalableTag<int16_t> words;
  const hn::Rebind<uint8_t, decltype(words)> bytes;
  for_vectors(words, length, [&](int64_t i, int64_t count) HWY_ATTR {
    const auto flipped = hn::Xor(load(bytes, from + i, count), hn::Set(bytes, flip));
    store(hn::PromoteTo(words, flipped), words, to + i, count);
  });
}

HWY_FLATTEN Interval measure_run(const float* reals, int64_t length) {
  Floats low = hn::Zero(df);
  Floats high = low;
  Floats nans = low;
  const auto take = [&](Floats a, Floats b) HWY_ATTR {
    low = hn::Min(low, hn::Min(a, b));
    high = hn::Max(high, hn::Max(a, b));
    nans = hn::Or(nans, hn::IfThenElseZero(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), hn::Set(df, 1)));
  };
  for (; length >= 2 * lanes; length -= 2 * lanes, reals += 2 * lanes) {
    take(hn::LoadU(df, reals), hn::LoadU(df, reals + lanes));
  }
  for_vectors(df, length, [&](int64_t i, int64_t count) HWY_ATTR {
    take(load(df, reals + i, count), hn::Zero(df));
  });
  if (!hn::AllTrue(df, hn::Eq(nans, hn::Zero(df)))) {
    return {0, std::numeric_limits<float>::quiet_NaN()};
  }
  return {hn::GetLane(hn::MinOfLanes(df, low)), hn::GetLane(hn::MaxOfLanes(df, high))};
}

/// A product with the reciprocal rounds as the quotient does unless it is close to a half, so only
/// then is the division made. Misses are compared by their bits, which puts NaN above all.
HWY_FLATTEN void quantise_run(const float* reals, int64_t length, Coding coding, uint8_t* to) {
  const Rounder round(coding);
  const auto divide = [&](int64_t first, int64_t total) HWY_ATTR {
    const Floats for_nan = hn::Set(df, static_cast<float>(coding.flip - coding.zero_point));
    for_vectors(df, total, [&](int64_t i, int64_t count) HWY_ATTR {
      const Floats steps = load(df, reals + first + i, count) / hn::Set(df, coding.scale);
      round(hn::IfThenElse(hn::IsNaN(steps), for_nan, steps), to + first + i, count);
    });
  };
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const Floats reciprocal = hn::Set(df, 1 / coding.scale);
  const Integers doubtful_miss = hn::BitCast(di, hn::Set(df, 0.4998F));
  for (; i + 4 * lanes <= length; i += 4 * lanes) {
    Quad quad;
    Integers miss = hn::Zero(di);
    TENON_UNROLL
    for (int64_t v = 0; v < 4; ++v) {
      const Floats steps = hn::LoadU(df, reals + i + v * lanes) * reciprocal;
      quad[v] = nearest(steps);
      miss = hn::Max(miss, hn::BitCast(di, hn::Abs(steps - hn::ConvertTo(df, quad[v]))));
    }
    hn::StoreU(round.packed(quad), all_bytes, to + i);
    if (HWY_UNLIKELY(!hn::AllTrue(di, hn::Lt(miss, doubtful_miss)))) divide(i, 4 * lanes);
  }
#endif
  divide(i, length - i);
}

void interleave_run(const uint8_t* planes, int64_t stride, int64_t length, uint8_t* to) {
  constexpr int64_t width = hn::MaxLanes(all_bytes);
  int64_t i = 0;
  for (; i + width <= length; i += width) {
    hn::StoreInterleaved3(hn::LoadU(all_bytes, planes + i),
                          hn::LoadU(all_bytes, planes + stride + i),
                          hn::LoadU(all_bytes, planes + 2 * stride + i), all_bytes, to + 3 * i);
  }
  for (i *= 3; i < 3 * length; ++i) to[i] = planes[i % 3 * stride + i / 3];
}

HWY_FLATTEN void combine_runs(Argument a, Argument b, int64_t length, Combination how,
                              uint8_t* to) {
  const Rounder round(how.result);
  const auto for_pairs = [&](const auto& steps_of) HWY_ATTR {
    for_vectors(df, length, [&](int64_t i, int64_t count) HWY_ATTR {
      const auto at = static_cast<size_t>(i);
      round(steps_of(load_floats(a.at<uint8_t>(at), count, how.a.flip),
                     load_floats(b.at<uint8_t>(at), count, how.b.flip)),
            to + i, count);
    });
  };
  const Floats a_factor = hn::Set(df, how.a_factor);
  if (how.multiplies) {
    const Floats a_zero = hn::Set(df, static_cast<float>(how.a.zero_point));
    const Floats b_zero = hn::Set(df, static_cast<float>(how.b.zero_point));
    for_pairs([&](Floats x, Floats y) HWY_ATTR { return (x - a_zero) * (y - b_zero) * a_factor; });
  } else {
    const Floats b_factor = hn::Set(df, how.b_factor);
    const Floats shift = hn::Set(df, how.shift);
    for_pairs([&](Floats x, Floats y)
                  HWY_ATTR { return hn::MulAdd(x, a_factor, hn::MulAdd(y, b_factor, shift)); });
  }
}

void look_up_run(const uint8_t* from, int64_t length, const uint8_t* table, uint8_t* to) {
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // A shuffle reads 16 entries, and gives 0 for an index of 128 or more.
  for (; i + 4 * lanes <= length; i += 4 * lanes) {
    auto index = hn::LoadU(all_bytes, from + i);
    auto found = hn::Zero(all_bytes);
    TENON_UNROLL
    for (int64_t part = 0; part < 16; ++part) {
      const auto within = hn::SaturatedAdd(index, hn::Set(all_bytes, 128 - 16));
      found |= hn::TableLookupBytesOr0(hn::LoadDup128(all_bytes, table + 16 * part), within);
      index -= hn::Set(all_bytes, 16);
    }
    hn::StoreU(found, all_bytes, to + i);
  }
#endif
  for (; i < length; ++i) to[i] = table[from[i]];
}

/// A key holds a byte above its position, which is inverted if the first should win a tie.
HWY_FLATTEN void search_rows(const uint8_t* from, int64_t rows, int64_t length, uint8_t flip,
                             bool prefers_last, int64_t* positions) {
  constexpr int position_bits = 23;
  constexpr int32_t position_mask = (1 << position_bits) - 1;
  const int32_t inversion = prefers_last ? 0 : position_mask;
  const Integers first_positions = hn::Iota(di, 0);
  for (int64_t row = 0; row < rows; ++row, from += length) {
    Integers best = hn::Zero(di);
    for_vectors(di, length, [&](int64_t i, int64_t count) HWY_ATTR {
      const Integers position = first_positions + hn::Set(di, static_cast<int32_t>(i));
      const Integers keys = hn::ShiftLeft<position_bits>(load_integers(from + i, count, flip)) |
                            (position ^ hn::Set(di, inversion));
      best = hn::Max(best, hn::IfThenElseZero(hn::FirstN(di, static_cast<size_t>(count)), keys));
    });
    positions[row] = (hn::GetLane(hn::MaxOfLanes(di, best)) & position_mask) ^ inversion;
  }
}

}  // namespace tenon::common::integer::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common::integer {

HWY_EXPORT(copy_run);
HWY_EXPORT(widen_run);
HWY_EXPORT(measure_run);
HWY_EXPORT(quantise_run);
HWY_EXPORT(interleave_run);
HWY_EXPORT(combine_runs);
HWY_EXPORT(look_up_run);
HWY_EXPORT(search_rows);

void copy_bytes(const uint8_t* from, int64_t count, uint8_t flip, uint8_t* to) {
  TENON_DISPATCH(copy_run)(from, count, flip, to);
}

void widen_bytes(const uint8_t* from, int64_t count, uint8_t flip, int16_t* to) {
  TENON_DISPATCH(widen_run)(from, count, flip, to);
}

Interval find_interval(const float* reals, int64_t count) {
  return TENON_DISPATCH(measure_run)(reals, count);
}

void quantise(const float* reals, int64_t count, const Coding& coding, uint8_t* to) {
  TENON_DISPATCH(quantise_run)(reals, count, coding, to);
}

void interleave_colours(const uint8_t* planes, int64_t stride, int64_t count, uint8_t* to) {
  TENON_DISPATCH(interleave_run)(planes, stride, count, to);
}

void combine(Argument a, Argument b, int64_t count, const Combination& combination, uint8_t* to) {
  TENON_DISPATCH(combine_runs)(a, b, count, combination, to);
}

void look_up(const uint8_t* from, int64_t count, const ByteTable& table, uint8_t* to) {
  TENON_DISPATCH(look_up_run)(from, count, table.data(), to);
}

void find_greatest(const uint8_t* from, int64_t rows, int64_t length, uint8_t flip,
                   bool prefers_last, int64_t* positions) {
  TENON_DISPATCH(search_rows)(from, rows, length, flip, prefers_last, positions);
}

}  // namespace tenon::common::integer
#endif
