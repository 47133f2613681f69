// The registration of the cpu backend's kernels for 8-bit integers.
#pragma once

#include <tenon/sdk/backend.hpp>

namespace tenon::cpu {

void add_integer_linear(sdk::Backend& backend);
void add_byte_search(sdk::Backend& backend);

}  // namespace tenon::cpu
