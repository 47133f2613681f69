// The loops of runs.hpp for each instruction set.
#include "bolt/simd/runs.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bolt/simd/runs.cpp"
#include <hwy/foreach_target.h>

#include "bolt/simd/vector-inl.hpp"
#include "common/expression/activation-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {
namespace {

/// Vector stores keep the compiler from calling memset for a pixel or two.
HWY_INLINE void clear_pixels(float* to, int64_t count, bool plain) {
  for (int64_t i = 0; i < count; ++i) {
    if (plain) {
      to[i] = 0;
    } else {
      store(zero(), to + i * width);
    }
    HWY_FENCE;
  }
}

HWY_INLINE void copy_blocked(const float* from, int64_t stride, int64_t count, Vector scale,
                             float* to) {
  for (int64_t i = 0; i < count; ++i) {
    store(hn::Mul(load(from + i * stride * width), scale), to + i * width);
  }
}

/// The last vector of a run overlaps the one before, and nothing past the last element is read.
/// Fetches the elements `ahead` further on meanwhile.
HWY_INLINE void copy_plain(const float* from, int64_t stride, int64_t count,
                           [[maybe_unused]] int64_t ahead, float* to) {
  int64_t done = 0;
  if (stride == 1 && count >= width) {
    for (; done < count; done += width) {
      const int64_t i = std::min(done, count - width);
      store(load(from + i), to + i);
    }
  }
#if HWY_TARGET != HWY_SCALAR
  if (stride == 2 && count > width) {
    for (; done + width < count; done += width) {
      prefetch(from, ahead + 2 * done);
      prefetch(from, ahead + 2 * done + width);
      store(hn::ConcatEven(Tag(), load(from + 2 * done + width), load(from + 2 * done)), to + done);
    }
    const float* last = from + 2 * (count - width) - 1;
    store(hn::ConcatOdd(Tag(), load(last + width), load(last)), to + count - width);
    return;
  }
#endif
  for (; done < count; ++done) to[done] = from[done * stride];
}

template <class Combine>
HWY_INLINE void fold_with(const float* from, int64_t pixels, Vector neutral, float* total,
                          const Combine& combine) {
  Vector parts[4] = {load(total), neutral, neutral, neutral};
  int64_t i = 0;
  for (; i + 4 <= pixels; i += 4) {
    TENON_UNROLL for (int j = 0; j < 4; ++j) {
      parts[j] = combine(parts[j], load(from + (i + j) * width));
    }
  }
  for (; i < pixels; ++i) parts[0] = combine(parts[0], load(from + i * width));
  store(combine(combine(parts[0], parts[1]), combine(parts[2], parts[3])), total);
}

/// x / (1 + 2^(n + f)), where n + f = -x / ln 2, on several vectors at once. Each step waits for
/// the one before, and a core does not look far enough ahead to overlap whole vectors by itself.
template <int count>
HWY_INLINE void swish_pixels(float* data) {
  const hn::RebindToSigned<Tag> integers;
  // Adding this rounds to an integer, and leaves the exponent field of 2^n in the low bits.
  const Vector shifter = splat(0x1.8p23F + 127);
  const Vector to_base_2 = splat(-1.44269504F);
  Vector f[count];
  Vector shifted[count];
  Vector y[count];
  TENON_UNROLL for (int i = 0; i < count; ++i) {
    const Vector x = hn::Min(hn::Max(load(data + i * width), splat(-80)), splat(80));
    shifted[i] = hn::MulAdd(x, to_base_2, shifter);
    f[i] = hn::MulSub(x, to_base_2, hn::Sub(shifted[i], shifter));
    y[i] = splat(1.32764718e-3F);
  }
  // 2^f on [-1/2, 1/2], from the highest power down.
  TENON_UNROLL for (const float term :
                    {9.67554133e-3F, 5.55071327e-2F, 0.240221197F, 0.693146967F, 1.0F}) {
    TENON_UNROLL for (int i = 0; i < count; ++i) y[i] =
        in_register(hn::MulAdd(y[i], f[i], splat(term)));
  }
  TENON_UNROLL for (int i = 0; i < count; ++i) {
    const Vector power = hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(integers, shifted[i])));
    y[i] = in_register(hn::MulAdd(y[i], power, splat(1)));
  }
  TENON_UNROLL for (int i = 0; i < count; ++i) {
    // Below -80 the result is nothing either way.
    const Vector x = math::at_least(load(data + i * width), splat(-80));
    // The divider cannot keep up with 16 lanes, so a step of Newton's method takes every other.
    if (HWY_TARGET == HWY_AVX3 && i % 2 == 1) {
      const Vector rough = hn::ApproximateReciprocal(y[i]);
      const Vector refined = hn::MulAdd(hn::NegMulAdd(rough, y[i], splat(1)), rough, rough);
      store(hn::Mul(x, refined), data + i * width);
    } else {
      store(hn::Div(x, y[i]), data + i * width);
    }
  }
}

HWY_INLINE void swish_run(float* data, int64_t pixels) {
  constexpr int most = many_registers ? 7 : 3;
  for (; pixels >= most; pixels -= most, data += most * width) swish_pixels<most>(data);
  for (; pixels >= 2; pixels -= 2, data += 2 * width) swish_pixels<2>(data);
  if (pixels == 1) swish_pixels<1>(data);
}

}  // namespace

void activate(float* data, int64_t pixels, int64_t runs, int64_t stride,
              const common::Activation& shared) {
  if (shared.kind == common::Activation::Kind::swish) {
    for (int64_t run = 0; run < runs; ++run) swish_run(data + run * stride, pixels);
    return;
  }
  // A copy cannot alias the data, so its members stay in registers.
  const common::Activation activation = shared;
  math::with_activation(activation, [&]<common::Activation::Kind kind>() HWY_ATTR {
    for (int64_t run = 0; run < runs; ++run) {
      float* const end = data + run * stride + pixels * width;
      for (float* at = data + run * stride; at != end; at += width) {
        store(math::activate<kind>(Tag(), load(at), activation), at);
      }
    }
  });
}

void gather(const TapView& view, float* to) {
  const sdk::WindowAxis rows = view.rows;
  const sdk::WindowAxis columns = view.columns;
  const bool plain = view.plain;
  const int64_t size = plain ? 1 : width;
  const Vector scale = view.scale == nullptr ? splat(1) : load(view.scale);
  const Range inside_columns = view.inside;

  int64_t row = view.row * rows.stride - rows.pad_begin;
  int64_t begin = view.column;
  for (int64_t left = view.pixels; left > 0; row += rows.stride, begin = 0) {
    const int64_t end = std::min(columns.output, begin + left);
    const bool inside = row >= 0 && row < rows.input;
    const int64_t first = inside ? std::clamp(inside_columns.begin, begin, end) : end;
    const int64_t last = std::clamp(inside_columns.end, first, end);
    clear_pixels(to, first - begin, plain);
    if (first < last) {
      const int64_t pixel = row * columns.input + first * columns.stride - columns.pad_begin;
      const float* from = view.input + pixel * size;
      if (plain) {
        copy_plain(from, columns.stride, last - first, 2 * rows.stride * columns.input,
                   to + (first - begin));
      } else {
        copy_blocked(from, columns.stride, last - first, scale, to + (first - begin) * width);
      }
    }
    clear_pixels(to + (last - begin) * size, end - last, plain);
    to += (end - begin) * size;
    left -= end - begin;
  }
}

void spread(const float* from, int64_t pixels, float* to, int64_t stride) {
  for (int64_t i = 0; i < pixels; ++i) store(load(from + i * width), to + i * stride * width);
}

void scale_runs(const float* from, int64_t steps, int64_t blocks, const float* factors, float* to) {
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t offset = step * blocks * width;
    copy_blocked(from + offset, 1, blocks, splat(factors[step]), to + offset);
  }
}

void accumulate(const float* from, int64_t pixels, float factor, float* to) {
  for (int64_t i = 0; i < pixels * width; i += width) {
    store(hn::MulAdd(load(from + i), splat(factor), load(to + i)), to + i);
  }
}

void fold_run(Fold fold, const float* from, int64_t pixels, float* total) {
  if (fold == Fold::sum) {
    fold_with(from, pixels, zero(), total,
              [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); });
  } else {
    fold_with(from, pixels, load(total), total,
              [](Vector a, Vector b) HWY_ATTR { return math::maximum(a, b); });
  }
}

}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::bolt {

HWY_EXPORT(activate);
HWY_EXPORT(gather);
HWY_EXPORT(spread);
HWY_EXPORT(scale_runs);
HWY_EXPORT(accumulate);
HWY_EXPORT(fold_run);

void activate_runs(float* data, int64_t pixels, int64_t runs, int64_t stride,
                   const common::Activation& activation) {
  TENON_DISPATCH(activate)(data, pixels, runs, stride, activation);
}

void gather_tap(const TapView& view, float* to) {
  TENON_DISPATCH(gather)(view, to);
}

void spread_pixels(const float* from, int64_t pixels, float* to, int64_t stride) {
  TENON_DISPATCH(spread)(from, pixels, to, stride);
}

void scale_steps(const float* from, int64_t steps, int64_t blocks, const float* factors,
                 float* to) {
  TENON_DISPATCH(scale_runs)(from, steps, blocks, factors, to);
}

void add_scaled(const float* from, int64_t pixels, float factor, float* to) {
  TENON_DISPATCH(accumulate)(from, pixels, factor, to);
}

void fold_pixels(Fold fold, const float* from, int64_t pixels, float* total) {
  TENON_DISPATCH(fold_run)(fold, from, pixels, total);
}

}  // namespace tenon::bolt
#endif
