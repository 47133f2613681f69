// The list of the reference backend's kernels.
#include "cpu/kernels.hpp"

namespace tenon::reference {

void add_kernels(sdk::Backend& /*backend*/) {}

}  // namespace tenon::reference
