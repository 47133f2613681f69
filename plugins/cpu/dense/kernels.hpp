// The functions that register each file's kernels.
#pragma once

#include <tenon/sdk/backend.hpp>

namespace tenon::cpu {

void add_matmul(sdk::Backend& backend);
void add_weight_only_linear(sdk::Backend& backend);
void add_attention(sdk::Backend& backend);
void add_bfloat16_products(sdk::Backend& backend);
void add_conv(sdk::Backend& backend);
void add_conv_transpose(sdk::Backend& backend);
void add_recurrent(sdk::Backend& backend);

}  // namespace tenon::cpu
