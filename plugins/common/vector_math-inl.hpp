// Float32 vector maths and partial memory accesses, compiled once for each Highway target.
//
// `d` is any tag for floats. The polynomials are weighted minimax fits on the stated intervals.
#if defined(TENON_COMMON_VECTOR_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_COMMON_VECTOR_MATH_INL
#undef TENON_COMMON_VECTOR_MATH_INL
#else
#define TENON_COMMON_VECTOR_MATH_INL
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace tenon::common::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The first `count` lanes, at most a vector's; the rest are zero. Touches no other memory.
template <class D>
HWY_INLINE hn::Vec<D> load_partial(D d, const hn::TFromD<D>* from, size_t count) {
  // On AVX2, Highway's masked accesses are single instructions that skip the unselected lanes too.
  if constexpr (!HWY_MEM_OPS_MIGHT_FAULT || (HWY_TARGET == HWY_AVX2 && sizeof *from >= 4)) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, from);
  } else {
    HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())] = {};
    for (size_t i = 0; i < hn::MaxLanes(D()); ++i) {
      if (i < count) lanes[i] = from[i];
    }
    return hn::Load(d, lanes);
  }
}

/// Stores the first `count` lanes, at most a vector's. Touches no other memory.
template <class D>
HWY_INLINE void store_partial(hn::Vec<D> v, D d, hn::TFromD<D>* to, size_t count) {
  if constexpr (!HWY_MEM_OPS_MIGHT_FAULT || (HWY_TARGET == HWY_AVX2 && sizeof *to >= 4)) {
    hn::BlendedStore(v, hn::FirstN(d, count), d, to);
  } else {
    HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
    hn::Store(v, d, lanes);
    for (size_t i = 0; i < hn::MaxLanes(D()); ++i) {
      if (i < count) to[i] = lanes[i];
    }
  }
}

/// The greater of `x` and a `bound` that is not NaN. A NaN in `x` stays.
template <class V>
HWY_INLINE V at_least(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Max(bound, x);  // x86 passes on the second operand if either is NaN
#else
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
#endif
}

/// The lesser of `x` and a `bound` that is not NaN. A NaN in `x` stays.
template <class V>
HWY_INLINE V at_most(V x, V bound) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
#endif
}

/// NaN if either is.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), at_least(a, b), b);
}

/// NaN if either is.
template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), at_most(a, b), b);
}

/// Horner's rule, with the coefficients from the constant term up.
template <class D, class... Higher>
HWY_INLINE hn::Vec<D> polynomial(D d, [[maybe_unused]] hn::Vec<D> x, float lowest,
                                 Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return hn::Set(d, lowest);
  } else {
    return hn::MulAdd(polynomial(d, x, higher...), x, hn::Set(d, lowest));
  }
}

/// exp(x) for x up to 89. Results below 2e-38 are zero, since subnormals are slow to make.
template <class D>
HWY_INLINE hn::Vec<D> exp_bounded(D d, hn::Vec<D> x) {
  // exp(x) = 2^(n-1) * 2 exp(r), where x = n ln 2 + r. Adding 1.5 * 2^23 rounds to an integer, and
  // the further 126 leaves the exponent field of 2^(n-1) in the low bits: zero at the lower bound.
  const hn::RebindToSigned<D> di;
  const auto shifter = hn::Set(d, 0x1.8p23F + 126);
  x = at_least(x, hn::Set(d, -87.4F));
  const auto shifted = hn::MulAdd(x, hn::Set(d, 1.44269504F), shifter);
  const auto n = hn::Sub(shifted, shifter);
  const auto scale = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(di, shifted)));
  // ln 2 comes in two parts, of which the first has so few bits that its product is exact.
  const auto coarse = hn::NegMulAdd(n, hn::Set(d, 0.693145752F), x);
  const auto r = hn::NegMulAdd(n, hn::Set(d, 1.42860677e-6F), coarse);
  return hn::Mul(
      polynomial(d, r, 2.0F, 2.0F, 0.999984622F, 0.333342284F, 0.0837803856F, 0.0166251287F),
      scale);
}

template <class D>
HWY_INLINE hn::Vec<D> exp(D d, hn::Vec<D> x) {
  return exp_bounded(d, at_most(x, hn::Set(d, 89.0F)));
}

template <class D>
HWY_INLINE hn::Vec<D> log(D d, hn::Vec<D> x) {
  using Limits = std::numeric_limits<float>;
  const hn::RebindToSigned<D> di;
  const auto subnormal = hn::Lt(x, hn::Set(d, Limits::min()));
  const auto bits = hn::BitCast(di, hn::IfThenElse(subnormal, hn::Mul(x, hn::Set(d, 0x1p23F)), x));
  // x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(di, 0x3F3504F3)));
  const auto mantissa = hn::BitCast(d, hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const auto f = hn::Sub(mantissa, hn::Set(d, 1.0F));
  const auto n =
      hn::Sub(hn::ConvertTo(d, exponent), hn::IfThenElseZero(subnormal, hn::Set(d, 23.0F)));
  const auto rest =
      polynomial(d, f, -0.499999881F, 0.333333224F, -0.250015467F, 0.200024575F, -0.166107476F,
                 0.141710564F, -0.13216278F, 0.129694805F, -0.0777220502F);
  auto y = hn::MulAdd(n, hn::Set(d, 0.693147181F), hn::MulAdd(hn::Mul(f, f), rest, f));
  y = hn::IfThenElse(hn::Lt(x, hn::Set(d, Limits::infinity())), y, x);
  y = hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Set(d, Limits::quiet_NaN()), y);
  return hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Set(d, -Limits::infinity()), y);
}

/// x / (1 + exp(-gate))
template <class D>
HWY_INLINE hn::Vec<D> times_sigmoid(D d, hn::Vec<D> x, hn::Vec<D> gate) {
  return hn::Div(x, hn::Add(exp(d, hn::Neg(gate)), hn::Set(d, 1.0F)));
}

template <class D>
HWY_INLINE hn::Vec<D> sigmoid(D d, hn::Vec<D> x) {
  return times_sigmoid(d, hn::Set(d, 1.0F), x);
}

template <class D>
HWY_INLINE hn::Vec<D> tanh(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1.0F);
  const auto size = at_most(hn::Abs(x), hn::Set(d, 10.0F));
  const auto square = hn::Mul(size, size);
  const auto rest = polynomial(d, square, -0.333332837F, 0.133314878F, -0.0537434146F,
                               0.0206508394F, -0.00571780279F);
  const auto near_zero = hn::MulAdd(hn::Mul(rest, square), size, size);
  const auto grown = hn::Add(exp_bounded(d, hn::Add(size, size)), one);
  const auto far = hn::Sub(one, hn::Div(hn::Set(d, 2.0F), grown));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, hn::Set(d, 0.624F)), near_zero, far), x);
}

/// The chance that a standard normal variable exceeds `z`, which is not negative.
template <class D>
HWY_INLINE hn::Vec<D> normal_tail(D d, hn::Vec<D> z) {
  // The logarithm is fitted up to 6, and keeps falling from there.
  return exp_bounded(d, polynomial(d, at_most(z, hn::Set(d, 16.0F)), -0.693147123F, -0.797889292F,
                                   -0.318260729F, -0.0365180857F, 0.00510313408F, -0.000264317787F,
                                   -5.60360859e-05F, 1.16741039e-05F, -6.68794087e-07F));
}

template <class D>
HWY_INLINE hn::Vec<D> erf(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1.0F);
  const auto size = hn::Abs(x);
  const auto ratio = polynomial(d, hn::Mul(x, x), 1.12837911F, -0.376122028F, 0.11278642F,
                                -0.026642479F, 0.00478001498F, -0.000437508366F, -4.2792497e-05F);
  const auto tail = normal_tail(d, hn::Mul(size, hn::Set(d, 1.41421356F)));
  const auto far = hn::NegMulAdd(tail, hn::Set(d, 2.0F), one);
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, one), hn::Mul(ratio, size), far), x);
}

template <class D>
HWY_INLINE hn::Vec<D> gelu(D d, hn::Vec<D> x) {
  const auto tail = normal_tail(d, hn::Abs(x));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(hn::Set(d, 1.0F), tail)));
}

/// Uses (1 + tanh(u)) / 2 = sigmoid(2 u).
template <class D>
HWY_INLINE hn::Vec<D> gelu_tanh(D d, hn::Vec<D> x) {
  const auto factor = polynomial(d, hn::Mul(x, x), 1.59576912F, 1.59576912F * 0.044715F);
  return times_sigmoid(d, x, hn::Mul(x, factor));
}

/// max(x, 0) + log(1 + exp(-|x|))
template <class D>
HWY_INLINE hn::Vec<D> softplus(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1.0F);
  const auto small = exp_bounded(d, hn::Neg(hn::Abs(x)));
  const auto sum = hn::Add(one, small);
  const auto lost_in_sum = hn::Div(hn::Sub(small, hn::Sub(sum, one)), sum);
  return hn::Add(at_least(x, hn::Zero(d)), hn::Add(log(d, sum), lost_in_sum));
}

}  // namespace tenon::common::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
