// Adds up nodes and their bytes, and remembers each function's sum.
#include "core/import/onnx/inlined_size.hpp"

#include "core/import/onnx/callees.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core::onnx {
namespace {

struct InlinedSize {
  size_t nodes = 0;
  size_t bytes = 0;  // of names, operands and lists, of which each call has a copy
};

size_t own_bytes(const NodeProto& node) {
  size_t bytes = node.name.size() + sizeof(ValuePtr) * node.inputs.size();
  for (const std::string_view output : node.outputs) bytes += sizeof(Value) + output.size();
  for (const AttributeProto& attribute : node.attributes) {
    bytes += sizeof(int64_t) * (attribute.integers.size() + attribute.reals.size());
    for (const std::string_view text : attribute.strings) bytes += text.size();
  }
  return bytes;
}

class InlinedMeter {
 public:
  InlinedMeter(const ModelProto& model, const ImportOptions& options)
      : model_(&model), options_(&options) {}

  InlinedSize measure(const std::vector<NodeProto>& nodes, size_t depth) {
    check_nesting(depth, "bodies and function calls");
    InlinedSize total;
    for (const NodeProto& node : nodes) {
      const InlinedSize inner = measure_inside(node, depth + 1);
      // The node's name starts those of the nodes inside it.
      total.bytes += own_bytes(node) + inner.bytes + inner.nodes * local_name(node).size();
      total.nodes += 1 + inner.nodes;
      check_nodes(total.nodes);
      check_memory(total.bytes);
    }
    return total;
  }

 private:
  InlinedSize measure_inside(const NodeProto& node, size_t depth) {
    InlinedSize total;
    if (const FunctionProto* function = find_callee(node, *model_, *options_).function) {
      if (!functions_.contains(function)) functions_[function] = measure(function->nodes, depth);
      total = functions_[function];
    }
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.kind != AttributeProto::Kind::graph) continue;
      const InlinedSize body = measure(attribute.graph.nodes, depth);
      total = {total.nodes + body.nodes, total.bytes + body.bytes};
    }
    return total;
  }

  const ModelProto* model_;
  const ImportOptions* options_;
  std::map<const FunctionProto*, InlinedSize> functions_;
};

}  // namespace

void check_inlined_size(const ModelProto& model, const ImportOptions& options) {
  InlinedMeter(model, options).measure(model.graph.nodes, 0);
}

}  // namespace tenon::core::onnx
