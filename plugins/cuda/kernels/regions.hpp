// Arithmetic on a Raster's regions, from which its launches are planned.
#pragma once

#include <tenon/plugin.h>

#include <optional>
#include <span>
#include <vector>

#include "cuda/kernels/divisor.hpp"

namespace tenon::cuda {

/// A region's axes in words of `width` elements, which its granule allows. There is at least one.
std::vector<tenon_region_axis> axes_in_words(const tenon_region& region, int64_t width);

/// One axis of the whole output, and the part of it that a region covers. As in frame.cu.
struct FrameAxis {
  Divisor extent;
  int64_t begin;
  int64_t size;
  int64_t source_stride;
};

/// Sees an output of `count` words as a dense tensor of rank 2 or more in which the region is a
/// box. Nothing if its strides do not nest so.
std::optional<std::vector<FrameAxis>> frame_of(std::vector<tenon_region_axis> axes,
                                               int64_t target_offset, int64_t count);

/// Sorts regions into families whose members have the same axes.
std::vector<std::vector<tenon_region>> families_of(std::span<const tenon_region> regions);

}  // namespace tenon::cuda
