// Loops and folds over a row of floats, compiled once for each Highway target.
#if defined(TENON_CPU_VECTOR_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTOR_ROWS_INL
#undef TENON_CPU_VECTOR_ROWS_INL
#else
#define TENON_CPU_VECTOR_ROWS_INL
#endif

#include <limits>

#include "common/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::rows {

using namespace common::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, 16>;
using Floats = hn::Vec<Tag>;

inline constexpr Tag d;
inline constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d));
inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// Memory accesses for a whole vector, and for the few lanes at the end of a row.
struct Whole {
  static constexpr int64_t count = lanes;
  HWY_INLINE static Floats load(const float* from) { return hn::LoadU(d, from); }
  HWY_INLINE static void store(Floats v, float* to) { hn::StoreU(v, d, to); }
  HWY_INLINE static Floats padded(Floats v, float /*padding*/) { return v; }
};

struct Part {
  int64_t count;
  HWY_INLINE Floats load(const float* from) const {
    return load_partial(d, from, static_cast<size_t>(count));
  }
  HWY_INLINE void store(Floats v, float* to) const {
    store_partial(v, d, to, static_cast<size_t>(count));
  }
  HWY_INLINE Floats padded(Floats v, float padding) const {
    return hn::IfThenElse(hn::FirstN(d, static_cast<size_t>(count)), v, hn::Set(d, padding));
  }
};

/// Calls `body(i, access)` for each vector of a row, where `access` is a Whole or a Part.
template <class Body>
HWY_INLINE void for_vectors(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) body(i, Whole());
  if (i < count) body(i, Part{count - i});
}

struct Sum {
  static constexpr float identity = 0;
  HWY_INLINE static Floats combine(Floats a, Floats b) { return hn::Add(a, b); }
};

struct Product {
  static constexpr float identity = 1;
  HWY_INLINE static Floats combine(Floats a, Floats b) { return hn::Mul(a, b); }
};

struct Greatest {
  static constexpr float identity = -infinity;
  HWY_INLINE static Floats combine(Floats a, Floats b) { return maximum(a, b); }
};

struct Least {
  static constexpr float identity = infinity;
  HWY_INLINE static Floats combine(Floats a, Floats b) { return minimum(a, b); }
};

/// Faster than Greatest, where a NaN may be lost.
struct GreatestNumber {
  static constexpr float identity = -infinity;
  HWY_INLINE static Floats combine(Floats a, Floats b) { return hn::Max(a, b); }
};

/// The fold of a vector's lanes, in every lane.
template <class Fold>
HWY_INLINE Floats fold_lanes(Floats v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (lanes == 16) v = Fold::combine(v, hn::ReverseBlocks(d, v));
  if constexpr (lanes >= 8) v = Fold::combine(v, hn::SwapAdjacentBlocks(v));
  v = Fold::combine(v, hn::Shuffle1032(v));
  v = Fold::combine(v, hn::Shuffle2301(v));
#endif
  return v;
}

/// Folds `term(i, access)` over the vectors of [begin, end), lane by lane.
template <class Fold, class Term>
HWY_INLINE Floats fold_vectors(int64_t begin, int64_t end, const Term& term) {
  Floats totals[4];
  for (Floats& total : totals) total = hn::Set(d, Fold::identity);
  int64_t i = begin;
  for (; i + 4 * lanes <= end; i += 4 * lanes) {
    HWY_UNROLL(4)
    for (int64_t j = 0; j < 4; ++j) {
      totals[j] = Fold::combine(totals[j], term(i + j * lanes, Whole()));
    }
  }
  for (; i + lanes <= end; i += lanes) totals[0] = Fold::combine(totals[0], term(i, Whole()));
  if (i < end) {
    const Part part{end - i};
    totals[1] = Fold::combine(totals[1], part.padded(term(i, part), Fold::identity));
  }
  return Fold::combine(Fold::combine(totals[0], totals[1]), Fold::combine(totals[2], totals[3]));
}

/// The fold of `term(i, access)` over a row, in every lane. Long sums go in stretches, so that
/// small terms are not added to a large total.
template <class Fold, class Term>
HWY_INLINE Floats fold_row(int64_t count, const Term& term) {
  Floats total = hn::Set(d, Fold::identity);
  if (count <= 4 * lanes) {
    for_vectors(count, [&](int64_t i, auto access) HWY_ATTR {
      total = Fold::combine(total, access.padded(term(i, access), Fold::identity));
    });
    return fold_lanes<Fold>(total);
  }
  // About as many stretches as each of their totals has terms.
  int64_t stretch = 512 * lanes;
  while (stretch * stretch < 4 * lanes * count) stretch *= 2;
  for (int64_t i = 0; i < count; i += stretch) {
    total = Fold::combine(total, fold_vectors<Fold>(i, HWY_MIN(i + stretch, count), term));
  }
  return fold_lanes<Fold>(total);
}

/// The fold of a row's own elements.
template <class Fold>
HWY_INLINE Floats fold_elements(const float* row, int64_t count) {
  return fold_row<Fold>(count,
                        [&](int64_t i, auto access) HWY_ATTR { return access.load(row + i); });
}

}  // namespace tenon::cpu::HWY_NAMESPACE::rows
HWY_AFTER_NAMESPACE();

#endif
