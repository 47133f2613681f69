// The families of reference kernels, each of which has a file of its own.
#pragma once

#include <tenon/plugin.hpp>

namespace tenon::reference {

void add_elementwise(sdk::Backend& backend);
void add_gathers(sdk::Backend& backend);
void add_raster(sdk::Backend& backend);
void add_scatters(sdk::Backend& backend);

}  // namespace tenon::reference
