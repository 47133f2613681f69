// The loops of blend.hpp for each instruction set.
#include "bolt/simd/blend.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bolt/simd/blend.cpp"
#include <hwy/foreach_target.h>

#include "bolt/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {

void blend(const float* plane, BlendTaps images, BlendTaps rows, const BlendAxis& columns,
           float* output) {
  if (columns.copies && is_copy(images) && is_copy(rows)) {
    const float* line = plane + images.front().offset + rows.front().offset;
    for (const BlendTap& column : columns.taps) {
      store(load(line + column.offset), output);
      output += width;
    }
    return;
  }
  const int64_t size = columns.size();
  for (int64_t x = 0; x < size; ++x) {
    const BlendTaps across = columns.at(x);
    Vector total = zero();
    for (const BlendTap& image : images) {
      for (const BlendTap& row : rows) {
        const float* line = plane + image.offset + row.offset;
        Vector sum = zero();
        for (const BlendTap& column : across) {
          sum = hn::MulAdd(load(line + column.offset), splat(column.weight), sum);
        }
        total = hn::MulAdd(sum, splat(image.weight * row.weight), total);
      }
    }
    store(total, output + x * width);
  }
}

}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::bolt {

HWY_EXPORT(blend);

void blend_row(const float* plane, BlendTaps images, BlendTaps rows, const BlendAxis& columns,
               float* output) {
  TENON_DISPATCH(blend)(plane, images, rows, columns, output);
}

}  // namespace tenon::bolt
#endif
