// Attention's softmax, along columns for a panel of queries and along a row for one.
#include "cpu/attention/weigh.hpp"

#include <numbers>

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attention/weigh.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::attention::HWY_NAMESPACE {
namespace {

using namespace common::gemm::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

HWY_INLINE Vector capped(Vector score, float softcap) {
  if (softcap == 0) return score;
  return math::tanh(tag, score / hn::Set(tag, softcap)) * hn::Set(tag, softcap);
}

/// What is taken from each score. Where all are hidden, any number gives weights of 0.
HWY_INLINE Vector shift_for(Vector peak) {
  return hn::IfThenZeroElse(hn::Eq(peak, hn::Set(tag, hidden)), peak);
}

/// exp(difference), for one that is not positive. Results below 2e-38 are zero.
HWY_INLINE Vector weight_of(Vector difference) {
#if HWY_TARGET == HWY_AVX3
  // With x = n + f for a whole n, 2^x is 2^n 2^f. One instruction gives f, and another applies n.
  const Vector x = difference * hn::Set(tag, std::numbers::log2e_v<float>);
  const Vector f{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  const Vector power = math::polynomial(tag, f, 1.0F, 0.693151295F, 0.240164444F, 0.0557999164F,
                                        0.00901702791F, 0.00186713098F);
  const __mmask16 is_kept = _mm512_cmp_ps_mask(x.raw, _mm512_set1_ps(-125.5F), _CMP_NLT_UQ);
  return Vector{_mm512_maskz_scalef_ps(is_kept, power.raw, x.raw)};
#else
  return math::exp_bounded(tag, difference);
#endif
}

HWY_INLINE Vector reciprocal_or_zero(Vector total) {
  return hn::IfThenZeroElse(hn::Eq(total, hn::Zero(tag)), hn::Set(tag, 1.0F) / total);
}

/// Caps and masks the scores of one vector of queries, and gives the greatest of each.
HWY_INLINE Vector score_column(const ScoreBlock& block, int64_t column) {
  const float softcap = block.softcap;
  const bool hides_some =
      column - (block.keys - 1) < block.least_lead || column + lanes - 1 > block.most_lead;
  const Vector least = hn::Set(tag, static_cast<float>(block.least_lead));
  const Vector most = hn::Set(tag, static_cast<float>(block.most_lead));
  const Vector queries = hn::Iota(tag, static_cast<float>(column));
  Vector peak = hn::Set(tag, hidden);
  for (int64_t key = 0, at = column; key < block.keys; ++key, at += block.width) {
    Vector value = capped(hn::Load(tag, block.scores + at), softcap);
    if (block.bias != nullptr) {
      value +=
          block.bias_is_by_key ? hn::Set(tag, block.bias[key]) : hn::Load(tag, block.bias + at);
    }
    if (hides_some) {
      const Vector lead = queries - hn::Set(tag, static_cast<float>(key));
      const auto is_hidden = hn::Or(hn::Lt(lead, least), hn::Gt(lead, most));
      value = hn::IfThenElse(is_hidden, hn::Set(tag, hidden), value);
    }
    hn::Store(value, tag, block.scores + at);
    peak = hn::Max(peak, value);
  }
  return peak;
}

/// The greatest of each query's scores.
HWY_INLINE Vector column_peak(const float* scores, int64_t keys, int64_t width) {
  constexpr int64_t chains = 4;  // to cover the latency of a maximum
  Vector peaks[chains];
  TENON_UNROLL
  for (Vector& peak : peaks) peak = hn::Set(tag, hidden);
  for (; keys >= chains; keys -= chains, scores += chains * width) {
    TENON_UNROLL
    for (int64_t i = 0; i < chains; ++i) {
      peaks[i] = hn::Max(peaks[i], hn::Load(tag, scores + i * width));
    }
  }
  for (; keys > 0; --keys, scores += width) peaks[0] = hn::Max(peaks[0], hn::Load(tag, scores));
  return hn::Max(hn::Max(peaks[0], peaks[1]), hn::Max(peaks[2], peaks[3]));
}

}  // namespace

void weigh_columns(const ScoreBlock& block, const RunningSoftmax& softmax) {
  const int64_t keys = block.keys;
  const int64_t width = block.width;
  const bool is_plain = block.bias == nullptr && block.softcap == 0 &&
                        1 - keys >= block.least_lead && width - 1 <= block.most_lead;
  for (int64_t column = 0; column < width; column += lanes) {
    float* scores = block.scores + column;
    const Vector own_peak =
        is_plain ? column_peak(scores, keys, width) : score_column(block, column);
    const Vector old_peak = hn::Load(tag, softmax.peaks + column);
    const Vector peak = hn::Max(old_peak, own_peak);
    const Vector shift = shift_for(peak);
    const Vector shrink = weight_of(old_peak - shift);
    Vector total = hn::Load(tag, softmax.totals + column) * shrink;
#pragma GCC unroll 2
    for (int64_t key = 0; key < keys; ++key, scores += width) {
      const Vector weight = weight_of(hn::Load(tag, scores) - shift);
      hn::Store(weight, tag, scores);
      total += weight;
    }
    hn::Store(peak, tag, softmax.peaks + column);
    hn::Store(total, tag, softmax.totals + column);
    hn::Store(shrink, tag, softmax.shrinks + column);
  }
}

void scale_floats(float* floats, int64_t count, float factor) {
  for (int64_t i = 0; i < count; i += lanes) {
    const int64_t used = std::min(lanes, count - i);
    store_first(load_first(floats + i, used) * hn::Set(tag, factor), floats + i, used);
  }
}

void divide_sums(const RunningSoftmax& softmax, int64_t width) {
  for (int64_t column = 0; column < width; column += lanes) {
    const Vector factor = reciprocal_or_zero(hn::Load(tag, softmax.totals + column));
    float* sums = softmax.sums + column;
    for (int64_t row = 0; row < softmax.value_size; ++row, sums += width) {
      hn::Store(hn::Load(tag, sums) * factor, tag, sums);
    }
  }
}

void weigh_along_row(float softcap, float* scores, const float* bias, int64_t count) {
  Vector peak = hn::Set(tag, hidden);
  for (int64_t i = 0; i < count; i += lanes) {
    const int64_t used = std::min(lanes, count - i);
    Vector value = capped(load_first(scores + i, used), softcap);
    if (bias != nullptr) value += load_first(bias + i, used);
    value = hn::IfThenElse(hn::FirstN(tag, static_cast<size_t>(used)), value, hn::Set(tag, hidden));
    store_first(value, scores + i, used);
    peak = hn::Max(peak, value);
  }
  const Vector shift = shift_for(hn::MaxOfLanes(tag, peak));
  Vector total = hn::Zero(tag);
  for (int64_t i = 0; i < count; i += lanes) {
    const int64_t used = std::min(lanes, count - i);
    const Vector weight = weight_of(load_first(scores + i, used) - shift);
    store_first(weight, scores + i, used);
    total += hn::IfThenElseZero(hn::FirstN(tag, static_cast<size_t>(used)), weight);
  }
  scale_floats(scores, count, hn::GetLane(reciprocal_or_zero(hn::SumOfLanes(tag, total))));
}

void convert_bools(const uint8_t* bools, int64_t count, float* bias) {
  const hn::RebindToSigned<Tag> integers;
  const hn::Rebind<uint8_t, Tag> bytes;
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const Vector flags = hn::ConvertTo(tag, hn::PromoteTo(integers, hn::LoadU(bytes, bools + i)));
    hn::StoreU(hn::IfThenElseZero(hn::Eq(flags, hn::Zero(tag)), hn::Set(tag, hidden)), tag,
               bias + i);
  }
  for (; i < count; ++i) bias[i] = bools[i] != 0 ? 0 : hidden;
}

Effect classify_bias(const float* bias, int64_t rows, int64_t columns, int64_t stride) {
  const Vector swamping = hn::Set(tag, 10 * least_real_score);
  Vector all_bits = hn::Zero(tag);
  auto is_swamping = hn::Le(swamping, swamping);
  for (int64_t column = 0; column < columns; column += lanes) {
    const int64_t used = std::min(lanes, columns - column);
    const auto is_unused = hn::Not(hn::FirstN(tag, static_cast<size_t>(used)));
    for (int64_t row = 0; row < rows; ++row) {
      const Vector value = load_first(bias + row * stride + column, used);
      all_bits = hn::Or(all_bits, value);
      is_swamping = hn::And(is_swamping, hn::Or(hn::Le(value, swamping), is_unused));
    }
  }
  if (hn::AllTrue(tag, hn::Eq(all_bits, hn::Zero(tag)))) return Effect::none;
  return hn::AllTrue(tag, is_swamping) ? Effect::swamps : Effect::other;
}

}  // namespace tenon::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::attention {

HWY_EXPORT(weigh_columns);
HWY_EXPORT(scale_floats);
HWY_EXPORT(divide_sums);
HWY_EXPORT(weigh_along_row);
HWY_EXPORT(convert_bools);
HWY_EXPORT(classify_bias);

void weigh_block(const ScoreBlock& block, const RunningSoftmax& softmax) {
  TENON_DISPATCH(weigh_columns)(block, softmax);
}

void scale(float* floats, int64_t count, float factor) {
  TENON_DISPATCH(scale_floats)(floats, count, factor);
}

void normalise(const RunningSoftmax& softmax, int64_t width) {
  TENON_DISPATCH(divide_sums)(softmax, width);
}

void weigh_row(float softcap, float* scores, const float* bias, int64_t count) {
  TENON_DISPATCH(weigh_along_row)(softcap, scores, bias, count);
}

void bias_from_bools(const uint8_t* bools, int64_t count, float* bias) {
  TENON_DISPATCH(convert_bools)(bools, count, bias);
}

Effect effect_of(const float* bias, int64_t rows, int64_t columns, int64_t stride) {
  return TENON_DISPATCH(classify_bias)(bias, rows, columns, stride);
}

}  // namespace tenon::cpu::attention
#endif
