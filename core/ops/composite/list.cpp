// The list of the ops in this folder.
#include "core/ops/composite/list.hpp"

namespace tenon::core {

void add_composite_ops(Ops& ops) {
  add_gemm_ops(ops);
  add_linear_ops(ops);
  add_normalisation_ops(ops);
  add_indexing_ops(ops);
  add_geometry_ops(ops);
  add_einsum_ops(ops);
  add_attention_ops(ops);
  add_rotary_ops(ops);
  add_scaled_attention_ops(ops);
  add_linear_attention_ops(ops);
  add_loss_ops(ops);
  add_signal_ops(ops);
  add_random_ops(ops);
  add_quantisation_ops(ops);
  add_recurrent_ops(ops);
  add_iteration_ops(ops);
}

}  // namespace tenon::core
