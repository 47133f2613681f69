// Walks with strides, reduced to the few axes from which a kernel works out an offset.
#pragma once

#include <cstdint>
#include <vector>

namespace tenon::gpu {

/// As the prelude's axis_offset takes it.
struct WalkAxis {
  int64_t size;
  int64_t stride;
  int64_t span = 1;  ///< the elements of the walk that one step along this axis passes
};

/// Of the axes of a row-major walk, outermost first: those that move the offset, with neighbours
/// joined where they can be, and with their spans.
inline std::vector<WalkAxis> moving_axes(const std::vector<WalkAxis>& axes) {
  std::vector<WalkAxis> moving;
  int64_t span = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); span *= axis->size, ++axis) {
    if (axis->size == 1 || axis->stride == 0) continue;
    WalkAxis* inner = moving.empty() ? nullptr : &moving.front();
    if (inner != nullptr && inner->span * inner->size == span &&
        inner->stride * inner->size == axis->stride) {
      inner->size *= axis->size;
    } else {
      moving.insert(moving.begin(), {axis->size, axis->stride, span});
    }
  }
  return moving;
}

}  // namespace tenon::gpu
