// Loops over runs of pixels in one channel block: activations, copies and reductions.
#pragma once

#include <tenon/sdk/window.hpp>

#include <cstdint>

#include "bolt/blocks.hpp"
#include "common/expression/activation.hpp"

namespace tenon::bolt {

/// In place, on `runs` runs of `pixels` vectors that start `stride` floats apart.
void activate_runs(float* data, int64_t pixels, int64_t runs, int64_t stride,
                   const common::Activation& activation);

/// What one tap of a window reads for a range of output pixels, which may run past the last row.
struct TapView {
  /// One channel block, or one plain channel.
  const float* input;
  bool plain;
  /// Their `pad_begin` includes the tap's own offset.
  sdk::WindowAxis rows;
  sdk::WindowAxis columns;
  /// The output columns whose input is not padding.
  Range inside;
  /// The first output pixel, and how many there are.
  int64_t row;
  int64_t column;
  int64_t pixels;
  /// One factor for each lane of a block, or null.
  const float* scale;
};

/// Copies the view's pixels side by side, with zeros for those in the padding.
void gather_tap(const TapView& view, float* to);

/// Copies neighbouring pixels to places that are `stride` pixels apart.
void spread_pixels(const float* from, int64_t pixels, float* to, int64_t stride);

/// Copies `steps` runs of `blocks` vectors, each run times its own one of `factors`.
void scale_steps(const float* from, int64_t steps, int64_t blocks, const float* factors, float* to);

/// to += from * factor
void add_scaled(const float* from, int64_t pixels, float factor, float* to);

enum class Fold : uint8_t { sum, max };

/// Folds a run of pixels into the vector at `total`.
void fold_pixels(Fold fold, const float* from, int64_t pixels, float* total);

}  // namespace tenon::bolt
