// Expands sparse weights.
#pragma once

#include "core/import/tflite/file.hpp"

namespace tenon::core::tflite {

/// The tensor of this dtype and shape whose stored elements are `values`, and the others zero.
TensorPtr densify(const schema::Sparsity& sparsity, DType dtype, const Dims& dims, Bytes values);

}  // namespace tenon::core::tflite
