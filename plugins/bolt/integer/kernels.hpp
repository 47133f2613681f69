// The registration of bolt's kernels for 8-bit integers, which work in channels-last format.
#pragma once

#include <tenon/sdk/backend.hpp>

namespace tenon::bolt {

void add_integer_conv_kernels(sdk::Backend& backend);
/// A quantised Conv and the Add that follows it, as one step.
void add_integer_residual_kernels(sdk::Backend& backend);
/// Pool, Resize and global means.
void add_resampling_kernels(sdk::Backend& backend);
void add_integer_pointwise_kernels(sdk::Backend& backend);

}  // namespace tenon::bolt
