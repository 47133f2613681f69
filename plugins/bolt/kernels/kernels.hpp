// The registration of bolt's kernels, each of which makes float32 output in channel blocks.
#pragma once

#include <tenon/sdk/backend.hpp>

namespace tenon::bolt {

/// Conv and ConvTranspose by the algorithm map, alone or after a product with channel factors.
void add_conv_kernels(sdk::Backend& backend);
/// Depthwise Conv and Pool, alone or with the layers around them.
void add_chain_kernels(sdk::Backend& backend);
void add_reduce_kernel(sdk::Backend& backend);
void add_resize_kernel(sdk::Backend& backend);
void add_shuffle_kernel(sdk::Backend& backend);

}  // namespace tenon::bolt
