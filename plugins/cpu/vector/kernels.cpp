// The list of the cpu backend's kernels that are bound by memory.
#include "cpu/kernels.hpp"

namespace tenon::cpu {

void add_vector_kernels(sdk::Backend& /*backend*/) {}

}  // namespace tenon::cpu
