// The list of the ops in this folder.
#include "core/ops/primitives/list.hpp"

namespace tenon::core {

void add_primitive_ops(Ops& ops) {
  add_convolution_ops(ops);
  add_detection_ops(ops);
  add_generator_ops(ops);
  add_gather_scatter_ops(ops);
  add_matrix_ops(ops);
  add_pool_ops(ops);
  add_reduction_ops(ops);
  add_resampling_ops(ops);
  add_selection_ops(ops);
  add_spectrum_ops(ops);
  add_tf_idf_op(ops);
}

}  // namespace tenon::core
