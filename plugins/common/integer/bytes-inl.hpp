// Bytes into vectors of 32-bit lanes, and those back into an output.
#if defined(TENON_INTEGER_BYTES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_INTEGER_BYTES_INL
#undef TENON_INTEGER_BYTES_INL
#else
#define TENON_INTEGER_BYTES_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "common/gemm/lanes-inl.hpp"
#include "common/integer/runs.hpp"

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

/// Stores counts of an output's steps as its bytes.
class Rounder {
 public:
  HWY_INLINE explicit Rounder(const Coding& coding)
      : least_(hn::Set(df, static_cast<float>(coding.low - coding.zero_point))),
        most_(hn::Set(df, static_cast<float>(coding.high - coding.zero_point))),
        zero_(hn::Set(di, coding.zero_point + coding.flip)) {}

  HWY_INLINE void operator()(Floats steps, uint8_t* to, int64_t count) const {
    const Floats shifted = hn::Min(hn::Max(steps, least_), most_) + hn::Set(df, rounding_shifter);
    const auto words = hn::BitCast(hn::ScalableTag<uint32_t>(), hn::BitCast(di, shifted) + zero_);
    store(hn::TruncateTo(few_bytes, words), few_bytes, to, count);
  }

 private:
  Floats least_;
  Floats most_;
  Integers zero_;
};

/// Calls `body(write)`. `write(sums, column, position, count)` then takes exact sums, as integers
/// or as floats, to that position of the output.
template <class Body>
HWY_INLINE void with_writer(const Destination& shared, const Body& body) {
  const Destination to = shared;  // a copy, which stores cannot change
  const auto as = [](auto d, auto sums) HWY_ATTR {
    if constexpr (std::is_same_v<decltype(sums), hn::Vec<decltype(d)>>) {
      return sums;
    } else {
      return hn::ConvertTo(d, sums);
    }
  };
  if (to.dtype == TENON_INT32) {
    body([&](auto sums, int64_t /*column*/, int64_t position, int64_t count) HWY_ATTR {
      store(as(di, sums), di, static_cast<int32_t*>(to.elements) + position, count);
    });
  } else if (to.dtype == TENON_FLOAT32) {
    body([&](auto sums, int64_t column, int64_t position, int64_t count) HWY_ATTR {
      const Floats scales = hn::LoadU(df, to.scales + column) * hn::Set(df, to.factor);
      store(hn::MulAdd(as(df, sums), scales, hn::LoadU(df, to.biases + column)), df,
            static_cast<float*>(to.elements) + position, count);
    });
  } else {
    const Rounder round(to.coding);
    body([&](auto sums, int64_t column, int64_t position, int64_t count) HWY_ATTR {
      round(hn::MulAdd(as(df, sums), hn::LoadU(df, to.scales + column),
                       hn::LoadU(df, to.biases + column)),
            static_cast<uint8_t*>(to.elements) + position, count);
    });
  }
}

}  // namespace tenon::common::integer::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
