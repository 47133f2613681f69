// The families of ops in this folder, each of which has a file of its own.
#pragma once

#include "core/ops/op.hpp"

namespace tenon::core {

void add_convolution_ops(Ops& ops);
void add_detection_ops(Ops& ops);
void add_generator_ops(Ops& ops);
void add_gather_scatter_ops(Ops& ops);
void add_matrix_ops(Ops& ops);
void add_pool_ops(Ops& ops);
void add_reduction_ops(Ops& ops);
void add_resampling_ops(Ops& ops);
void add_selection_ops(Ops& ops);
void add_spectrum_ops(Ops& ops);
void add_tf_idf_op(Ops& ops);

}  // namespace tenon::core
