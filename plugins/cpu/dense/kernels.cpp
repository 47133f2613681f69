// The list of the cpu backend's kernels that are bound by arithmetic.
#include "cpu/kernels.hpp"

#include "cpu/dense/kernels.hpp"

namespace tenon::cpu {

void add_dense_kernels(sdk::Backend& backend) {
  add_matmul(backend);
  add_weight_only_linear(backend);
  add_attention(backend);
  add_bfloat16_products(backend);
  add_conv(backend);
  add_conv_transpose(backend);
  add_recurrent(backend);
}

}  // namespace tenon::cpu
