// Clears the copy, then fills in the rectangles of it that lie inside the input.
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

/// Lines of `count` floats.
struct Rectangle {
  const float* source;
  int64_t source_pitch;
  float* target;
  int64_t target_pitch;
  int64_t lines;
  int64_t count;
};

HWY_INLINE void copy_adjacent(Rectangle area) {
  const int64_t last = (area.count - 1) / lanes * lanes;
  const int64_t rest = area.count - last;
  for (; area.lines > 0; --area.lines) {
    for (int64_t i = 0; i < last; i += lanes) {
      hn::StoreU(hn::LoadU(tag, area.source + i), tag, area.target + i);
    }
    store_first(load_first(area.source + last, rest), area.target + last, rest);
    area.source += area.source_pitch;
    area.target += area.target_pitch;
  }
}

#if HWY_TARGET != HWY_SCALAR
HWY_INLINE void copy_every_other(Rectangle area) {
  const int64_t last = (area.count - 1) / lanes * lanes;
  const int64_t rest = area.count - last;
  const int64_t low_rest = std::min(2 * rest - 1, lanes);
  const int64_t high_rest = 2 * rest - 1 - low_rest;
  for (; area.lines > 0; --area.lines) {
    const float* pairs = area.source;
    for (int64_t i = 0; i < last; i += lanes, pairs += 2 * lanes) {
      const Vector even = hn::ConcatEven(tag, hn::LoadU(tag, pairs + lanes), hn::LoadU(tag, pairs));
      hn::StoreU(even, tag, area.target + i);
    }
    const Vector high = high_rest == 0 ? hn::Zero(tag) : load_first(pairs + lanes, high_rest);
    store_first(hn::ConcatEven(tag, high, load_first(pairs, low_rest)), area.target + last, rest);
    area.source += area.source_pitch;
    area.target += area.target_pitch;
  }
}
#endif

HWY_INLINE void copy_rectangle(const Rectangle& area, int64_t stride) {
  if (stride == 1) return copy_adjacent(area);
#if HWY_TARGET != HWY_SCALAR
  if (stride == 2) return copy_every_other(area);
#endif
  for (int64_t line = 0; line < area.lines; ++line) {
    const float* source = area.source + line * area.source_pitch;
    float* target = area.target + line * area.target_pitch;
    for (int64_t i = 0; i < area.count; ++i) target[i] = source[i * stride];
  }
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
      : last_(&layout.axes.back()),
        strip_(&layout.axes[layout.strip_axis]),
        shift_(first * strip_->stride) {}

  /// Copies along `axis` and all that follow it, of which there is at least one.
  void copy(const StagedAxis* axis, const float* source, float* target) const {
    for (const Segment& segment : axis->segments) {
      const Inside part = inside(axis, segment);
      const Rectangle lines{source + part.first * axis->input_pitch,
                            axis->stride * axis->input_pitch,
                            target + part.skipped * axis->staged_pitch,
                            axis->staged_pitch,
                            part.count,
                            0};
      target += segment.count * axis->staged_pitch;
      if (axis + 1 == last_) {
        copy_lines(lines);
        continue;
      }
      for (int64_t i = 0; i < part.count; ++i) {
        copy(axis + 1, lines.source + i * lines.source_pitch,
             lines.target + i * lines.target_pitch);
      }
    }
  }

 private:
  /// The part of a segment that is not padding.
  struct Inside {
    int64_t skipped;
    int64_t first;
    int64_t count;
  };

  HWY_INLINE Inside inside(const StagedAxis* axis, const Segment& segment) const {
    const int64_t first = segment.first + (axis == strip_ ? shift_ : 0);
    const int64_t begin = count_below(first, axis->stride, segment.count, 0);
    const int64_t end = count_below(first, axis->stride, segment.count, axis->input);
    return {begin, begin == end ? 0 : first + begin * axis->stride, end - begin};
  }

  HWY_INLINE void copy_lines(Rectangle lines) const {
    for (const Segment& segment : last_->segments) {
      const Inside part = inside(last_, segment);
      Rectangle area = lines;
      area.source += part.first;
      area.target += part.skipped;
      area.count = part.count;
      if (part.count != 0) copy_rectangle(area, last_->stride);
      lines.target += segment.count;
    }
  }

  const StagedAxis* last_;
  const StagedAxis* strip_;
  int64_t shift_;
};

}  // namespace

void copy_strip(const StripLayout& layout, const float* image, int64_t first, float* copy) {
  if (layout.clears) std::fill_n(copy, layout.floats, 0.0F);
  Copier(layout, first).copy(layout.axes.data(), image, copy);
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
