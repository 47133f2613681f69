// The list of the ops in this folder.
#include "core/ops/movement/movement.hpp"

namespace tenon::core {

void add_movement_ops(Ops& ops) {
  add_shape_ops(ops);
  add_reshape_ops(ops);
  add_transpose_ops(ops);
  add_concat_ops(ops);
  add_slice_ops(ops);
  add_pad_ops(ops);
  add_repeat_ops(ops);
  add_cache_ops(ops);
}

}  // namespace tenon::core
