// Applies an Activation to vectors, compiled once for each Highway target.
#if defined(TENON_COMMON_ACTIVATION_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_COMMON_ACTIVATION_INL
#undef TENON_COMMON_ACTIVATION_INL
#else
#define TENON_COMMON_ACTIVATION_INL
#endif

#include "common/expression/activation.hpp"
#include "common/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::HWY_NAMESPACE {

/// For a kind that is known when compiling.
template <Activation::Kind kind, class D>
HWY_INLINE hn::Vec<D> activate([[maybe_unused]] D d, hn::Vec<D> x,
                               [[maybe_unused]] const Activation& activation) {
  using Kind = Activation::Kind;
  if constexpr (kind == Kind::clamp) {
    return at_most(at_least(x, hn::Set(d, activation.low)), hn::Set(d, activation.high));
  } else if constexpr (kind == Kind::hard_sigmoid) {
    const auto line = hn::MulAdd(x, hn::Set(d, activation.scale), hn::Set(d, activation.shift));
    return activate<Kind::clamp>(d, line, activation);
  } else if constexpr (kind == Kind::hard_swish) {
    return hn::Mul(x, activate<Kind::hard_sigmoid>(d, x, activation));
  } else if constexpr (kind == Kind::leaky) {
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, hn::Set(d, activation.scale)), x);
  } else if constexpr (kind == Kind::sigmoid) {
    return sigmoid(d, x);
  } else if constexpr (kind == Kind::swish) {
    return times_sigmoid(d, x, x);
  } else if constexpr (kind == Kind::tanh) {
    return tanh(d, x);
  } else if constexpr (kind == Kind::gelu) {
    return gelu(d, x);
  } else if constexpr (kind == Kind::gelu_tanh) {
    return gelu_tanh(d, x);
  } else {
    return x;
  }
}

/// Calls `body.template operator()<kind>()`, so that one branch serves a whole loop:
///   with_activation(a, [&]<Activation::Kind kind>() HWY_ATTR { ... activate<kind>(d, x, a) });
template <class Body>
HWY_INLINE decltype(auto) with_activation(const Activation& activation, const Body& body) {
  using Kind = Activation::Kind;
  // clang-format off
  switch (activation.kind) {
    case Kind::clamp: return body.template operator()<Kind::clamp>();
    case Kind::hard_sigmoid: return body.template operator()<Kind::hard_sigmoid>();
    case Kind::hard_swish: return body.template operator()<Kind::hard_swish>();
    case Kind::leaky: return body.template operator()<Kind::leaky>();
    case Kind::sigmoid: return body.template operator()<Kind::sigmoid>();
    case Kind::swish: return body.template operator()<Kind::swish>();
    case Kind::tanh: return body.template operator()<Kind::tanh>();
    case Kind::gelu: return body.template operator()<Kind::gelu>();
    case Kind::gelu_tanh: return body.template operator()<Kind::gelu_tanh>();
    default: return body.template operator()<Kind::none>();
  }
  // clang-format on
}

}  // namespace tenon::common::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
