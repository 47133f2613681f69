// The bolt plugin's entry point.
#include <tenon/plugin.hpp>

#include "bolt/blocks.hpp"
#include "bolt/integer/kernels.hpp"
#include "bolt/kernels/kernels.hpp"
#include "common/expression/elementwise.hpp"
#include "common/isa.hpp"

TENON_PLUGIN("bolt", TENON_VERSION, plugin) {
  using namespace tenon;
  auto backend = plugin.add_backend("bolt", {.open = common::describe_processor});
  bolt::add_conv_kernels(backend);
  bolt::add_chain_kernels(backend);
  bolt::add_reduce_kernel(backend);
  bolt::add_resize_kernel(backend);
  bolt::add_shuffle_kernel(backend);
  bolt::add_integer_conv_kernels(backend);
  bolt::add_integer_residual_kernels(backend);
  bolt::add_resampling_kernels(backend);
  bolt::add_integer_pointwise_kernels(backend);
  backend.add_kernel<common::ElementwiseKernel>("Elementwise", TENON_FLOAT32,
                                                bolt::blocked_format());
}
