// The list of the cpu backend's kernels that are bound by memory.
#include "cpu/kernels.hpp"

#include "common/expression/elementwise.hpp"

namespace tenon::cpu {

void add_vector_kernels(sdk::Backend& backend) {
  backend.add_kernel<common::ElementwiseKernel>("Elementwise", TENON_DTYPE_ANY);
}

}  // namespace tenon::cpu
