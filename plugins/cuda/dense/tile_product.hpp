// Tenon's own product of 16-bit activations and constant weights, for Hopper GPUs.
#pragma once

#include <tenon/sdk/window.hpp>

#include "cuda/dense/octets.hpp"
#include "cuda/dense/tilings.hpp"

namespace tenon::cuda {

/// A left factor whose rows are the windows of channels-last images.
struct Windows {
  sdk::WindowAxis y;
  sdk::WindowAxis x;
  int64_t pixel_pitch;  ///< in elements
};

class TileProduct {
 public:
  /// Weights are [columns][taps][run], where a run is what one tap reads of the left factor.
  struct Layout {
    int64_t columns;
    int64_t taps;
    int64_t run;

    ProductShape shape(int64_t rows) const {
      return {rows, columns, taps * sdk::round_up(run, octet)};
    }
  };

  /// The rows of the product, which are those of input 0 unless one of these is given.
  struct Left {
    std::optional<Windows> windows;
    std::optional<size_t> scratch;
  };

  static bool suits(const Device& device, tenon_dtype dtype, const Layout& layout);

  TileProduct(const sdk::Environment& environment, std::span<const std::byte> weights,
              const Layout& layout);

  /// Writes output 0, and names the algorithm.
  gpu::Launch launch(sdk::ResizeContext& context, const Left& left, const OctetExpression& epilogue,
                     const Recipe& recipe) const;

 private:
  Layout layout_;
  gpu::Memory weights_;
};

}  // namespace tenon::cuda
