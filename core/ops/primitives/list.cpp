// The list of the ops in this folder.
#include "core/ops/op.hpp"

namespace tenon::core {

void add_primitive_ops(Ops& /*ops*/) {}

}  // namespace tenon::core
