// Each family of memory-bound kernels adds itself to the backend.
#pragma once

#include <tenon/sdk/backend.hpp>

namespace tenon::cpu {

void add_raster(sdk::Backend& backend);
void add_gathers(sdk::Backend& backend);
void add_pool(sdk::Backend& backend);
void add_reduce(sdk::Backend& backend);
void add_arg_reduce(sdk::Backend& backend);
void add_softmax(sdk::Backend& backend);
void add_normalizations(sdk::Backend& backend);
void add_rotary(sdk::Backend& backend);
void add_dft(sdk::Backend& backend);
void add_resize(sdk::Backend& backend);

}  // namespace tenon::cpu
