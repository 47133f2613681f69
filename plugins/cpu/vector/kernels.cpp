// The list of the cpu backend's kernels that are bound by memory.
#include "cpu/vector/kernels.hpp"

#include "common/expression/elementwise.hpp"
#include "cpu/kernels.hpp"

namespace tenon::cpu {

void add_vector_kernels(sdk::Backend& backend) {
  backend.add_kernel<common::ElementwiseKernel>("Elementwise", TENON_DTYPE_ANY);
  add_raster(backend);
  add_gathers(backend);
  add_pool(backend);
  add_reduce(backend);
  add_arg_reduce(backend);
  add_softmax(backend);
  add_normalizations(backend);
  add_rotary(backend);
  add_dft(backend);
  add_resize(backend);
}

}  // namespace tenon::cpu
