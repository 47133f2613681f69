// A layer's epilogue: the head that tiles apply in registers, and a remainder for data in cache.
#pragma once

#include <tenon/sdk/context.hpp>

#include "bolt/simd/product.hpp"
#include "common/expression/epilogue.hpp"
#include "common/isa.hpp"

namespace tenon::bolt {

/// Whether a layer's tiles can add a tensor that is laid out as their output.
enum class Residual : bool { in_remainder, in_tile };

/// How the epilogue of a layer with so many output channels is split.
common::SplitEpilogue split_for_tiles(sdk::Expression epilogue, int64_t channels,
                                      const std::function<bool(size_t input)>& is_residual);

/// The estimated time of an epilogue for each vector.
double epilogue_nanoseconds(sdk::Expression epilogue);

/// Products read channels in pairs, so after an odd count they read a padding lane. An infinite
/// input to the product before leaves NaN there, from the lane's zero weights. This puts the zero
/// back.
inline void clear_paired_lane(float* last_block, int64_t pixels, int64_t channels) {
  const int64_t width = common::vector_lanes();
  if (channels % depth_granule(width) == 0) return;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) last_block[pixel * width + channels % width] = 0;
}

class Finisher {
 public:
  Finisher() = default;
  /// For a blocked result of these dimensions. `epilogue` names the inputs of `operands`.
  Finisher(sdk::Expression epilogue, const sdk::Operands& operands, sdk::Dims dims,
           Residual residual);

  const common::Activation& activation() const { return activation_; }

  /// The residual's element at `offset`, or null if tiles have none to add.
  const float* residual(const sdk::Operands& operands, int64_t offset) const {
    if (residual_input_ < 0) return nullptr;
    return operands.input(static_cast<size_t>(residual_input_)).data<float>() + offset;
  }

  /// Runs a product that lacks only its output, which is at `offset` in `tensor`, and its residual.
  void multiply_into(const sdk::Operands& operands, Product& product, float* tensor,
                     int64_t offset) const;

  bool has_remainder() const { return !remainder_.empty(); }

  void apply_remainder(const sdk::Operands& operands, float* data,
                       const common::Piece& piece) const {
    remainder_.apply(operands, data, piece);
  }

 private:
  common::Activation activation_;
  int32_t residual_input_ = -1;
  common::Epilogue remainder_;
};

}  // namespace tenon::bolt
