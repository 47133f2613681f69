// Expands sparse weights.
#pragma once

#include "core/import/tflite/file.hpp"

namespace tenon::core::tflite {

/// How many numbers `densify` reads to place the values. It reads none of them itself.
size_t count_numbers(const schema::Sparsity& sparsity);

/// The tensor of this dtype and shape whose stored elements are `values`, and the others zero.
TensorPtr densify(const schema::Sparsity& sparsity, DType dtype, const Dims& dims, Bytes values);

}  // namespace tenon::core::tflite
