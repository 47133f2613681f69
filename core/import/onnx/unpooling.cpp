// Tells MaxUnpool which image its indices count in.
//
// ONNX's examples count in the smallest image that the windows cover. But MaxPool counts in the
// image that it was given, and so do PyTorch's indices. That image may be larger, and is
// `output_shape`.
#include "core/import/onnx/conversions.hpp"

namespace tenon::core::onnx {

Values convert_max_pool(Call& call) {
  Values outputs = call.add();
  if (outputs.size() > 1 && outputs[1]) call.pool_indices->insert(outputs[1]);
  return outputs;
}

Values convert_max_unpool(Call& call) {
  const bool is_from_pool = call.pool_indices->contains(call.input(1));
  call.attributes.set({"indexes_output", is_from_pool || call.producer == "pytorch"});
  return call.add();
}

}  // namespace tenon::core::onnx
