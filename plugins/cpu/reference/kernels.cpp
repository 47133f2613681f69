// The list of the reference backend's kernels.
#include "cpu/kernels.hpp"

#include "cpu/reference/kernels.hpp"

namespace tenon::reference {

void add_kernels(sdk::Backend& backend) {
  add_elementwise(backend);
  add_gathers(backend);
  add_raster(backend);
  add_scatters(backend);
}

}  // namespace tenon::reference
