// The operations that run in vectors of 32-bit lanes.
#include <tenon/sdk/dtype.hpp>

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "common/expression/operation.hpp"
#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/expression/vector_loops.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file again for each target.
#include <hwy/contrib/math/math-inl.h>

#include "common/expression/activation-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::HWY_NAMESPACE {
namespace {

template <class T>
using Tag = hn::Rebind<T, hn::CappedTag<float, pattern_length>>;
using Floats = hn::Vec<Tag<float>>;
using Integers = hn::Vec<Tag<int32_t>>;

/// Half as many lanes, for loops that read 64-bit elements.
template <class T>
using HalfTag = hn::Rebind<T, hn::CappedTag<int64_t, pattern_length / 2>>;
using Longs = hn::Vec<HalfTag<int64_t>>;

template <class T>
using InputTag = std::conditional_t<sizeof(T) == 8, HalfTag<int64_t>,
                                    Tag<std::conditional_t<sizeof(T) == 8, float, T>>>;

constexpr Tag<float> df;
constexpr Tag<int32_t> di;

/// Applies `function` to vectors of the first arguments, whose lanes have types `In`.
template <class... In, class Function, size_t... place>
HWY_INLINE void transform(const Function& function, Arguments arguments, void* out, size_t count,
                          std::index_sequence<place...> /*places*/) {
  using Result = decltype(function(hn::Zero(InputTag<In>())...));
  const hn::DFromV<Result> d;
  auto* to = static_cast<hn::TFromV<Result>*>(out);
  const Argument from[] = {arguments[place]...};
  constexpr size_t lanes = hn::MaxLanes(d);
  size_t i = 0;
  if constexpr (sizeof...(In) == 2) {
    // These are the cheap operations, where masking each index would take as long as the work.
    // With 4 vectors a round, `i` and `j` share no bit and so can be masked apart.
    for (; i + 4 * lanes <= count; i += 4 * lanes) {
      HWY_UNROLL(4)
      for (size_t j = 0; j < 4 * lanes; j += lanes) {
        const auto y = function(
            hn::LoadU(InputTag<In>(), from[place].template at<In>(j) + (i & from[place].mask))...);
        hn::StoreU(y, d, to + i + j);
      }
    }
  }
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(function(hn::LoadU(InputTag<In>(), from[place].template at<In>(i))...), d, to + i);
  }
  if (i == count) return;
  const size_t rest = count - i;
  store_partial(function(load_partial(InputTag<In>(), from[place].template at<In>(i), rest)...), d,
                to + i, rest);
}

template <auto function, class... In>
HWY_FLATTEN void loop(Arguments arguments, void* out, size_t count,
                      const Activation& /*activation*/) {
  const auto call = [](auto... x) HWY_ATTR { return function(x...); };
  transform<In...>(call, arguments, out, count, std::index_sequence_for<In...>());
}

HWY_FLATTEN void activate_block(Arguments arguments, void* out, size_t count,
                                const Activation& shared) {
  const Activation activation = shared;  // a copy, which stores cannot change
  with_activation(activation, [&]<Activation::Kind kind>() HWY_ATTR {
    const auto call = [&](Floats x) HWY_ATTR { return activate<kind>(df, x, activation); };
    transform<float>(call, arguments, out, count, std::index_sequence<0>());
  });
}

template <class Mask>
HWY_INLINE Integers as_bool(Mask mask) {
  return hn::IfThenElseZero(hn::RebindMask(di, mask), hn::Set(di, 1));
}

// clang-format off
template <class V> V same(V x) { return x; }
template <class V> V add(V a, V b) { return hn::Add(a, b); }
template <class V> V subtract(V a, V b) { return hn::Sub(a, b); }
template <class V> Integers equal(V a, V b) { return as_bool(hn::Eq(a, b)); }
template <class V> Integers less(V a, V b) { return as_bool(hn::Lt(a, b)); }
Integers less_equal(Floats a, Floats b) { return as_bool(hn::Le(a, b)); }
Integers lesser(Integers a, Integers b) { return hn::Min(a, b); }
Integers greater(Integers a, Integers b) { return hn::Max(a, b); }
Integers both(Integers a, Integers b) { return hn::And(a, b); }
Integers either(Integers a, Integers b) { return hn::Or(a, b); }
Integers negate_bool(Integers x) { return hn::Xor(x, hn::Set(di, 1)); }
template <class V> Integers is_nonzero(V x) { return negate_bool(equal(x, hn::Zero(hn::DFromV<V>()))); }
Floats multiply(Floats a, Floats b) { return hn::Mul(a, b); }
Floats divide(Floats a, Floats b) { return hn::Div(a, b); }
Floats negate(Floats x) { return hn::Neg(x); }
Floats magnitude(Floats x) { return hn::Abs(x); }
Floats round_down(Floats x) { return hn::Floor(x); }
Floats round_up(Floats x) { return hn::Ceil(x); }
Floats square_root(Floats x) { return hn::Sqrt(x); }
Floats to_float(Integers x) { return hn::ConvertTo(df, x); }
template <Floats (*function)(Tag<float>, Floats)> Floats tagged(Floats x) { return function(df, x); }
// clang-format on

Floats round_to_even(Floats x) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // Highway's portable rounding is wrong just below one half.
  const Floats shifter = hn::Set(df, 0x1p23F);
  const Floats rounded = hn::CopySign(hn::Sub(hn::Add(hn::Abs(x), shifter), shifter), x);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), shifter), rounded, x);
#else
  return hn::Round(x);
#endif
}

Floats sign(Floats x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), hn::Zero(df)), hn::CopySign(hn::Set(df, 1.0F), x), x);
}

/// The cast to an integer type of 16 bits or fewer.
template <class Narrow>
Integers saturate(Floats x) {
  const Floats low = hn::Set(df, std::numeric_limits<Narrow>::min());
  const Floats high = hn::Set(df, std::numeric_limits<Narrow>::max());
  return hn::ConvertTo(di, hn::Min(hn::Max(hn::IfThenZeroElse(hn::IsNaN(x), x), low), high));
}

Integers select(Integers test, Integers a, Integers b) {
  return hn::IfThenElse(hn::Eq(test, hn::Zero(di)), b, a);
}

template <class Narrow>
Integers widen(hn::Vec<Tag<Narrow>> x) {
  return hn::PromoteTo(di, x);
}

template <class Narrow>
hn::Vec<Tag<Narrow>> narrow(Integers x) {
  return hn::TruncateTo(Tag<Narrow>(), hn::BitCast(Tag<uint32_t>(), x));
}

Floats widen_bfloat16(hn::Vec<Tag<uint16_t>> x) {
  return hn::BitCast(df, hn::ShiftLeft<16>(hn::PromoteTo(di, x)));
}

/// Rounds to nearest, ties to even.
hn::Vec<Tag<uint16_t>> narrow_bfloat16(Floats x) {
  const Integers word = hn::BitCast(di, x);
  const Integers odd = hn::And(hn::ShiftRight<16>(word), hn::Set(di, 1));
  const Integers rounded = hn::Add(word, hn::Add(odd, hn::Set(di, 0x7FFF)));
  const Integers quiet = hn::Or(word, hn::Set(di, 0x400000));
  return narrow<uint16_t>(
      hn::ShiftRight<16>(hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(x)), quiet, rounded)));
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 || HWY_TARGET == HWY_NEON
Floats widen_float16(hn::Vec<Tag<uint16_t>> x) {
  return hn::PromoteTo(df, hn::BitCast(Tag<hwy::float16_t>(), x));
}

hn::Vec<Tag<uint16_t>> narrow_float16(Floats x) {
  return hn::BitCast(Tag<uint16_t>(), hn::DemoteTo(Tag<hwy::float16_t>(), x));
}

Loop float16_loop(bool widens) {
  return widens ? loop<widen_float16, uint16_t> : loop<narrow_float16, float>;
}
#else
Loop float16_loop(bool widens) {
  return widens ? float16_widening_loop() : float16_narrowing_loop();
}
#endif

template <bool tests_equality>
hn::Vec<HalfTag<uint32_t>> compare_longs(Longs a, Longs b) {
  const HalfTag<uint64_t> du;
  const auto holds = hn::RebindMask(du, tests_equality ? hn::Eq(a, b) : hn::Lt(a, b));
  return hn::TruncateTo(HalfTag<uint32_t>(), hn::IfThenElseZero(holds, hn::Set(du, 1)));
}

/// Highway's sine and cosine are accurate up to a limit; larger angles go to the C library.
template <bool is_sine>
Floats circular(Floats x) {
  if (hn::AllTrue(df, hn::Lt(hn::Abs(x), hn::Set(df, 39000.0F)))) {
    return is_sine ? hn::Sin(df, x) : hn::Cos(df, x);
  }
  HWY_ALIGN float lanes[hn::MaxLanes(df)];
  hn::Store(x, df, lanes);
  for (float& lane : lanes) lane = is_sine ? std::sin(lane) : std::cos(lane);
  return hn::Load(df, lanes);
}

/// Highway's holds for finite arguments whose result does not overflow.
Floats exp_minus_one(Floats x) {
  const Floats limit = hn::Set(df, 20.0F);
  const Floats moderate = hn::Expm1(df, hn::Max(x, hn::Neg(limit)));
  return hn::IfThenElse(hn::Lt(x, limit), moderate, exp(df, x));
}

void fill_words(uint32_t word, uint32_t* to, size_t count) {
  const Tag<uint32_t> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) hn::StoreU(hn::Set(d, word), d, to + i);
}

template <auto function>
constexpr Loop unary = loop<function, float>;
template <auto function, class T = float>
constexpr Loop binary = loop<function, T, T>;

Loop find_float_loop(tenon_opcode opcode) {
  // clang-format off
  switch (opcode) {
    case TENON_OP_NEG: return unary<negate>;
    case TENON_OP_ABS: return unary<magnitude>;
    case TENON_OP_SIGN: return unary<sign>;
    case TENON_OP_FLOOR: return unary<round_down>;
    case TENON_OP_CEIL: return unary<round_up>;
    case TENON_OP_ROUND: return unary<round_to_even>;
    case TENON_OP_SQRT: return unary<square_root>;
    case TENON_OP_EXP: return unary<tagged<exp>>;
    case TENON_OP_LOG: return unary<tagged<log>>;
    case TENON_OP_EXPM1: return unary<exp_minus_one>;
    case TENON_OP_SIN: return unary<circular<true>>;
    case TENON_OP_COS: return unary<circular<false>>;
    case TENON_OP_TANH: return unary<tagged<tanh>>;
    case TENON_OP_ERF: return unary<tagged<erf>>;
    case TENON_OP_SIGMOID: return unary<tagged<sigmoid>>;
    case TENON_OP_SOFTPLUS: return unary<tagged<softplus>>;
    case TENON_OP_GELU: return unary<tagged<gelu>>;
    case TENON_OP_GELU_TANH: return unary<tagged<gelu_tanh>>;
    case TENON_OP_ADD: return binary<add<Floats>>;
    case TENON_OP_SUB: return binary<subtract<Floats>>;
    case TENON_OP_MUL: return binary<multiply>;
    case TENON_OP_DIV: return binary<divide>;
    case TENON_OP_MIN: return binary<minimum<Floats>>;
    case TENON_OP_MAX: return binary<maximum<Floats>>;
    case TENON_OP_EQUAL: return binary<equal<Floats>>;
    case TENON_OP_LESS: return binary<less<Floats>>;
    case TENON_OP_LESS_EQUAL: return binary<less_equal>;
    default: return nullptr;
  }
  // clang-format on
}

Loop find_int32_loop(tenon_opcode opcode) {
  // clang-format off
  switch (opcode) {
    case logical_not: return loop<negate_bool, int32_t>;
    case TENON_OP_ADD: return binary<add<Integers>, int32_t>;
    case TENON_OP_SUB: return binary<subtract<Integers>, int32_t>;
    case TENON_OP_MIN: return binary<lesser, int32_t>;
    case TENON_OP_MAX: return binary<greater, int32_t>;
    case TENON_OP_AND: return binary<both, int32_t>;
    case TENON_OP_OR: return binary<either, int32_t>;
    case TENON_OP_EQUAL: return binary<equal<Integers>, int32_t>;
    case TENON_OP_LESS: return binary<less<Integers>, int32_t>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace

Loop find_vector_loop(tenon_opcode opcode, Carrier carrier) {
  if (carrier == Carrier::int64) {
    if (opcode == TENON_OP_EQUAL) return binary<compare_longs<true>, int64_t>;
    return opcode == TENON_OP_LESS ? binary<compare_longs<false>, int64_t> : nullptr;
  }
  if (opcode == copy) return loop<same<Integers>, int32_t>;
  if (opcode == TENON_OP_SELECT) return loop<select, int32_t, int32_t, int32_t>;
  return carrier == Carrier::float32 ? find_float_loop(opcode) : find_int32_loop(opcode);
}

Loop find_activation_loop() {
  return activate_block;
}

Loop find_widening_loop(tenon_dtype dtype) {
  if (dtype == TENON_FLOAT16) return float16_loop(/*widens=*/true);
  if (dtype == TENON_BFLOAT16) return loop<widen_bfloat16, uint16_t>;
  if (dtype == TENON_BOOL || dtype == TENON_UINT8) return loop<widen<uint8_t>, uint8_t>;
  if (dtype == TENON_INT8) return loop<widen<int8_t>, int8_t>;
  return dtype == TENON_INT16 ? loop<widen<int16_t>, int16_t> : loop<widen<uint16_t>, uint16_t>;
}

Loop find_narrowing_loop(tenon_dtype dtype) {
  if (dtype == TENON_FLOAT16) return float16_loop(/*widens=*/false);
  if (dtype == TENON_BFLOAT16) return unary<narrow_bfloat16>;
  return sdk::byte_size(dtype) == 1 ? loop<narrow<uint8_t>, int32_t>
                                    : loop<narrow<uint16_t>, int32_t>;
}

Loop find_casting_loop(Carrier from, tenon_dtype to) {
  if (from == Carrier::float32 && to == TENON_BOOL) return unary<is_nonzero<Floats>>;
  if (from == Carrier::int32 && to == TENON_BOOL) return loop<is_nonzero<Integers>, int32_t>;
  if (from == Carrier::float32 && to == TENON_UINT8) return unary<saturate<uint8_t>>;
  if (from == Carrier::float32 && to == TENON_INT8) return unary<saturate<int8_t>>;
  if (from == Carrier::float32 && to == TENON_INT16) return unary<saturate<int16_t>>;
  return from == Carrier::int32 && sdk::is_float(to) ? loop<to_float, int32_t> : nullptr;
}

}  // namespace tenon::common::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common {

HWY_EXPORT(find_vector_loop);
HWY_EXPORT(find_activation_loop);
HWY_EXPORT(find_widening_loop);
HWY_EXPORT(find_narrowing_loop);
HWY_EXPORT(find_casting_loop);
HWY_EXPORT(fill_words);

Fill vector_fill() {
  return &TENON_DISPATCH(fill_words);
}

Loop find_loop(tenon_opcode opcode, Carrier carrier) {
  const Loop loop = TENON_DISPATCH(find_vector_loop)(opcode, carrier);
  return loop != nullptr ? loop : find_scalar_loop(opcode, carrier);
}

Loop activation_loop() {
  return TENON_DISPATCH(find_activation_loop)();
}

Loop widening_loop(tenon_dtype dtype) {
  if (sdk::byte_size(dtype) >= sizeof(float)) return nullptr;
  return TENON_DISPATCH(find_widening_loop)(dtype);
}

Loop narrowing_loop(tenon_dtype dtype) {
  if (sdk::byte_size(dtype) >= sizeof(float)) return nullptr;
  return TENON_DISPATCH(find_narrowing_loop)(dtype);
}

Loop casting_loop(Carrier from, tenon_dtype to) {
  const Loop loop = TENON_DISPATCH(find_casting_loop)(from, to);
  return loop != nullptr ? loop : scalar_casting_loop(from, to);
}

}  // namespace tenon::common
#endif
