// A batch of matrix products through cuBLASLt.
#pragma once

#include "cuda/dense/fusion.hpp"
#include "cuda/dense/library_call.hpp"
#include "cuda/dense/recipe.hpp"

namespace tenon::cuda {

/// MatMul of dense inputs 0 and 1, with its epilogue. `weights` stands for input 1 unless it is
/// null. Names the algorithm, and throws if the library has none.
LibraryCall cublaslt_matmul(sdk::ResizeContext& context, bool transposes_b, const void* weights,
                            const Fusion& epilogue, const LibraryChoice& choice);

}  // namespace tenon::cuda
