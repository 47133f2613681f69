// The list of the cpu backend's kernels that are bound by arithmetic.
#include "cpu/kernels.hpp"

namespace tenon::cpu {

void add_dense_kernels(sdk::Backend& /*backend*/) {}

}  // namespace tenon::cpu
