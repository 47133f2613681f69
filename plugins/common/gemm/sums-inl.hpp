// The sums of a register tile: each step broadcasts an element from every row of A against a row
// of B.
//
// `Terms` says how two elements are multiplied: in `parts` rounds, each of which calls
// add(take(part, a), take(part, b), sum).
#if defined(TENON_GEMM_SUMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_GEMM_SUMS_INL
#undef TENON_GEMM_SUMS_INL
#else
#define TENON_GEMM_SUMS_INL
#endif

#include "common/gemm/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {

constexpr int64_t line_floats = 16;
/// The steps along k in one turn of a tile's loop.
constexpr int64_t turn_steps = 4;

/// Hides the past of a loop's counter or pointer. The compiler would keep a further one for each
/// address that follows from it, and step them all.
template <class Place>
HWY_INLINE void hide_origin(Place& place) {
  asm("" : "+r"(place));
}

/// sum += a * b. Left to choose among x86's three forms, GCC moves the sums from register to
/// register in the loop, which takes issue slots from the arithmetic.
HWY_INLINE void add_product(Vector a, Vector b, Vector& sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

/// Makes a factor outlive its last product. GCC would give that sum the factor's register, and then
/// move it there and back in the loop.
HWY_INLINE void keep_apart([[maybe_unused]] Vector factor, [[maybe_unused]] Vector& sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("" : "+v"(sum.raw), "+v"(factor.raw));
#endif
}

struct Floats {
  static constexpr int parts = 1;

  static HWY_INLINE Vector take(int /*part*/, Vector element) { return element; }
  static HWY_INLINE void add(Vector a, Vector b, Vector& sum) { add_product(a, b, sum); }
};

template <int64_t Rows, int64_t Vectors>
struct Tile {
  Vector sums[Rows][Vectors];

  HWY_INLINE void clear() {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] = hn::Zero(tag);
    }
  }

  template <class Terms>
  HWY_INLINE void step(const float* const (&rows)[Rows], int64_t offset, const float* b) {
    TENON_UNROLL
    for (int part = 0; part < Terms::parts; ++part) {
      Vector columns[Vectors];
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) {
        columns[j] = Terms::take(part, hn::LoadU(tag, b + j * lanes));
      }
      TENON_UNROLL
      for (int64_t i = 0; i < Rows; ++i) {
        const Vector element = Terms::take(part, hn::Set(tag, rows[i][offset]));
        TENON_UNROLL
        for (int64_t j = 0; j < Vectors; ++j) Terms::add(element, columns[j], sums[i][j]);
      }
      // In other shapes GCC moves no sums, and would copy the factors instead.
      if constexpr (Vectors == 3 && Rows > 6) {
        TENON_UNROLL
        for (int64_t j = 0; j < Vectors; ++j) keep_apart(columns[j], sums[Rows - 1][j]);
      }
      // Keeps the compiler from holding one part's loads in registers, of which none are spare.
      if (Terms::parts > 1) asm volatile("" ::: "memory");
    }
  }

  HWY_INLINE void add(const Tile& other) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] += other.sums[i][j];
    }
  }

  HWY_INLINE void add_matrix(const float* matrix, int64_t stride) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i, matrix += stride) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] += hn::LoadU(tag, matrix + j * lanes);
    }
  }

  HWY_INLINE void add_to_rows(const float* terms) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] += hn::Set(tag, terms[i]);
    }
  }

  HWY_INLINE void clamp_to(float low, float high) {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) {
        sums[i][j] = clamp(sums[i][j], low, high);
      }
    }
  }

  HWY_INLINE void store(float* target, int64_t stride) const {
    TENON_UNROLL
    for (int64_t i = 0; i < Rows; ++i, target += stride) {
      TENON_UNROLL
      for (int64_t j = 0; j < Vectors; ++j) hn::StoreU(sums[i][j], tag, target + j * lanes);
    }
  }
};

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
