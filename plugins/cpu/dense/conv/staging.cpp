// The copy is written front to back in whole vectors: what spills past a line, the next overwrites.
#include "cpu/dense/conv/staging.hpp"

#include <tenon/sdk/tensor.hpp>

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/dense/conv/staging.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace common::gemm::HWY_NAMESPACE;

HWY_INLINE void write_zeros(float* target, int64_t count) {
  for (int64_t i = 0; i < count; i += lanes) {
    hn::StoreU(hn::Zero(tag), tag, target + i);
    // Most runs are one vector long: this keeps the loop from becoming a call to memset.
    asm("" : "+r"(i));
  }
}

HWY_INLINE void copy_adjacent(const float* source, int64_t count, float* target) {
  for (int64_t i = 0; i < count; i += lanes) {
    hn::StoreU(load_first(source + i, std::min(lanes, count - i)), tag, target + i);
  }
}

HWY_INLINE void copy_strided(const float* source, int64_t stride, int64_t count, float* target) {
#if HWY_TARGET != HWY_SCALAR
  if (stride == 2) {
    for (int64_t i = 0; i < count; i += lanes) {
      const int64_t left = 2 * (count - i) - 1;
      const Vector low = load_first(source + 2 * i, std::min(lanes, left));
      const Vector high = left > lanes
                              ? load_first(source + 2 * i + lanes, std::min(lanes, left - lanes))
                              : hn::Zero(tag);
      hn::StoreU(hn::ConcatEven(tag, high, low), tag, target + i);
    }
    return;
  }
#endif
  for (int64_t i = 0; i < count; ++i) target[i] = source[i * stride];
}

/// How many of `first`, `first + stride` and so on are below `limit`, up to `count`.
HWY_INLINE int64_t count_below(int64_t first, int64_t stride, int64_t count, int64_t limit) {
  const int64_t distance = limit - first;
  if (distance <= 0) return 0;
  if (stride <= 2) return std::min((distance + stride - 1) >> (stride - 1), count);
  return std::min(sdk::ceil_div(distance, stride), count);
}

class Copier {
 public:
  Copier(const StripLayout& layout, int64_t first)
      : axes_(layout.axes.data()),
        last_(&layout.axes.back()),
        strip_(axes_ + layout.strip_axis),
        shift_(first * strip_->stride) {}

  HWY_INLINE void copy_plane(const float* source, float* target) const {
    if (axes_ == last_) return copy_line(source, target);
    copy_block(axes_, source, target);
  }

 private:
  int64_t first_of(const StagedAxis* axis, const Segment& segment) const {
    return segment.first + (axis == strip_ ? shift_ : 0);
  }

  HWY_INLINE void copy_line(const float* source, float* target) const {
    const int64_t stride = last_->stride;
    for (const Segment& segment : last_->segments) {
      const int64_t count = segment.count;
      const int64_t first = first_of(last_, segment);
      const int64_t begin = count_below(first, stride, count, 0);
      const int64_t end = count_below(first, stride, count, last_->input);
      write_zeros(target, begin);
      if (stride == 1) {
        copy_adjacent(source + first + begin, end - begin, target + begin);
      } else {
        copy_strided(source + first + begin * stride, stride, end - begin, target + begin);
      }
      write_zeros(target + end, count - end);
      target += count;
    }
  }

  void copy_block(const StagedAxis* axis, const float* source, float* target) const {
    for (const Segment& segment : axis->segments) {
      int64_t index = first_of(axis, segment);
      for (int64_t i = 0; i < segment.count; ++i, index += axis->stride) {
        if (index < 0 || index >= axis->input) {
          write_zeros(target, axis->staged_pitch);
        } else if (axis + 1 == last_) {
          copy_line(source + index * axis->input_pitch, target);
        } else {
          copy_block(axis + 1, source + index * axis->input_pitch, target);
        }
        target += axis->staged_pitch;
      }
    }
  }

  const StagedAxis* axes_;
  const StagedAxis* last_;
  const StagedAxis* strip_;
  int64_t shift_;
};

}  // namespace

void copy_strip(const StripLayout& layout, const float* image, int64_t first, float* copy) {
  const Copier copier(layout, first);
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    copier.copy_plane(image + channel * layout.input_plane, copy + channel * layout.staged_plane);
  }
  // Lanes that are read from here are never stored, but a subnormal in one would be slow.
  write_zeros(copy + layout.channels * layout.staged_plane, lanes);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(copy_strip);

void stage_strip(const StripLayout& layout, const float* image, int64_t first, float* copy) {
  TENON_DISPATCH(copy_strip)(layout, image, first, copy);
}

}  // namespace tenon::cpu
#endif
