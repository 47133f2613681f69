// Convolution in channels-last through cuDNN's graph API.
#pragma once

#include <tenon/sdk/window.hpp>

#include "cuda/dense/fusion.hpp"
#include "cuda/dense/library_call.hpp"
#include "cuda/dense/recipe.hpp"

namespace tenon::cuda {

struct CudnnConv {
  /// Two or three, whose end padding may be taken to equal that at their beginning.
  std::vector<sdk::WindowAxis> axes;
  int64_t channels;  ///< of the input as it lies in memory
  int64_t groups;
  const void* weights;            ///< [output channel][tap][channel of the group]
  std::optional<size_t> scratch;  ///< where the input is, unless it is input 0
};

/// Writes output 0, with its epilogue. Names the algorithm, and throws if the library has none.
LibraryCall cudnn_conv(sdk::ResizeContext& context, const CudnnConv& conv, const Fusion& epilogue,
                       const LibraryChoice& choice);

}  // namespace tenon::cuda
