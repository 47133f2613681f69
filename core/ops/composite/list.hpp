// The families of ops in this folder.
#pragma once

#include "core/ops/op.hpp"

namespace tenon::core {

void add_gemm_ops(Ops& ops);
void add_linear_ops(Ops& ops);
void add_normalisation_ops(Ops& ops);
void add_indexing_ops(Ops& ops);
void add_geometry_ops(Ops& ops);
void add_einsum_ops(Ops& ops);
void add_attention_ops(Ops& ops);
void add_rotary_ops(Ops& ops);
void add_scaled_attention_ops(Ops& ops);
void add_linear_attention_ops(Ops& ops);
void add_loss_ops(Ops& ops);
void add_signal_ops(Ops& ops);
void add_random_ops(Ops& ops);
void add_quantisation_ops(Ops& ops);
void add_recurrent_ops(Ops& ops);
void add_iteration_ops(Ops& ops);

}  // namespace tenon::core
