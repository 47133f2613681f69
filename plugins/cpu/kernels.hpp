// The cpu plugin's lists of kernels.
#pragma once

#include <tenon/sdk/backend.hpp>

namespace tenon::cpu {

/// Those bound by arithmetic: matrix products, convolutions and recurrent layers.
void add_dense_kernels(sdk::Backend& backend);
/// Those bound by memory.
void add_vector_kernels(sdk::Backend& backend);
/// Those for 8-bit integers.
void add_integer_kernels(sdk::Backend& backend);

}  // namespace tenon::cpu

namespace tenon::reference {

void add_kernels(sdk::Backend& backend);

}  // namespace tenon::reference
