// Describes a tiled product, from its factors to its result, and turns it into launches.
#pragma once

#include <tenon/sdk/window.hpp>

#include "common/gpu/dense/tiling.hpp"
#include "common/gpu/frame/epilogue.hpp"

namespace tenon::gpu {

/// A batch of matrices, in elements. The outer axis is A's rows or B's columns.
struct MatrixStrides {
  std::vector<WalkAxis> batch;  ///< outermost first, covering every batch of the product
  int64_t outer;
  int64_t depth;
};

/// A constant factor, laid out on the device so that any tile reads it in whole quads.
class PackedFactor {
 public:
  static constexpr int64_t panel = 16;

  struct Layout {
    int64_t matrices;  ///< which follow one another, and repeat over the product's batches
    int64_t outer;
    int64_t depth;
    bool is_depth_major;  ///< [depth, outer] rather than [outer, depth]
  };

  /// An image that the device cannot hold becomes a buffer.
  PackedFactor(const sdk::Environment& environment, const void* elements, tenon_dtype dtype,
               const Layout& layout, bool as_image);
  PackedFactor(const sdk::Environment& environment, const sdk::Node& node, size_t input,
               const Layout& layout, bool as_image);

  const Memory& memory() const { return memory_; }
  bool is_image() const { return is_image_; }
  MatrixStrides strides(int64_t batches) const;

 private:
  Layout layout_;
  bool is_image_;
  Memory memory_;
};

/// Where a factor lies.
struct Factor {
  enum class Place : uint8_t { input, windows, scratch, packed };

  static Factor packed(const PackedFactor& factor, int64_t batches) {
    return {Place::packed, 0, factor.strides(batches), &factor};
  }

  Place place;
  size_t which;  ///< an input's number, or an offset in the scratch memory
  MatrixStrides strides;
  const PackedFactor* packing = nullptr;
};

/// A convolution's window of up to three axes, for window.cl.
class Footprint {
 public:
  explicit Footprint(std::vector<sdk::WindowAxis> axes);

  /// 0 is x, the innermost.
  const sdk::WindowAxis& axis(size_t i) const { return axes_[i]; }
  int64_t input_pixels() const { return axes_[0].input * axes_[1].input * axes_[2].input; }
  int64_t output_pixels() const { return axes_[0].output * axes_[1].output * axes_[2].output; }
  /// Each output pixel reads the input pixel at its own position, and no other.
  bool is_pointwise() const;

  void add_code(Source& source) const;
  void add_argument(Launch& launch) const;

 private:
  bool is_volume_;
  std::vector<sdk::WindowAxis> axes_;
};

/// Where sums go, for result.cl: through a bias and an epilogue to output 0, or into scratch memory
/// as float32.
class Result {
 public:
  Result(const sdk::ResizeContext& context, const Epilogue& epilogue,
         std::optional<int64_t> channel_axis, std::optional<size_t> bias = {});
  Result(const sdk::ResizeContext& context, size_t scratch_offset);

  bool columns_are_channels() const { return columns_are_channels_; }

  /// Comes first in a source.
  void add_code(Source& source) const;
  void add_arguments(Launch& launch) const;

 private:
  tenon_dtype dtype_;
  Splice splice_;
  bool columns_are_channels_ = false;
  std::optional<size_t> bias_input_;
  std::optional<size_t> scratch_offset_;
};

struct Product {
  ProductShape shape;
  tenon_dtype dtype;  ///< of both factors
  Factor a;
  Factor b;
  int64_t groups = 1;                    ///< neighbouring batches whose rows are distinct channels
  const Footprint* footprint = nullptr;  ///< if B is windows
};

/// Appends one launch, or two if the depth is split, and names the recipe as the step's algorithm.
void add_product(Launches& launches, sdk::ResizeContext& context, const Product& product,
                 const Result& result, Recipe recipe);

/// The start of every dense program. It defines UNROLLED, which keeps a loop's arrays in a GPU's
/// registers. A CPU's compiler takes several times as long over unrolled code, so there it rolls.
Source dense_source(const sdk::Environment& environment);

/// Scratch memory for `count` float32 values, which kernels must be able to count.
size_t reserve_floats(sdk::ResizeContext& context, int64_t count);

}  // namespace tenon::gpu
