// Gives each value its memory space, and adds the copies between spaces.
#include <tenon/sdk/once.hpp>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/environment/device.hpp"
#include "core/graph/bodies.hpp"
#include "core/registry/plugin.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

Op transfer_op(const char* name) {
  return {.name = name,
          .shapes = [](RuleContext& context) { context.set_shape(0, context.shape(0)); },
          .flops = [](RuleContext&) { return 0.0; }};
}

/// Where a node needs an input. Shapes are read, and control flow is done, on the host.
const Device* device_for(const Node& node, size_t input) {
  return is_shaping_input(node, input) ? nullptr : node.assignment->device();
}

/// An input is resident if one device reads it and the host reads at most its shape.
void make_inputs_resident(Graph& graph) {
  std::unordered_map<const Value*, std::set<const Device*>> readers;
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size() && !node.op->reads_only_shapes; ++i) {
      readers[node.inputs[i].get()].insert(device_for(node, i));
    }
  }
  for (const ValuePtr& input : graph.inputs) {
    const std::set<const Device*>& devices = readers[input.get()];
    if (devices.size() == 1) input->device = *devices.begin();
  }
}

/// Gives each state's input the device that makes its output.
void settle_states(Graph& graph, size_t count) {
  std::unordered_map<const Value*, const Device*> makers;
  for (const Node& node : graph.nodes) {
    for (const ValuePtr& output : node.outputs) makers[output.get()] = node.assignment->device();
  }
  for (size_t back = 1; back <= count; ++back) {
    const Value* present = graph.outputs[graph.outputs.size() - back].get();
    graph.inputs[graph.inputs.size() - back]->device = makers[present];
  }
}

/// Uploads of the model's inputs go first, so that they do not part the kernels that a device could
/// record as one.
void upload_inputs_first(std::vector<Node>& nodes, const Values& inputs) {
  const std::unordered_set<ValuePtr> given(inputs.begin(), inputs.end());
  std::stable_partition(nodes.begin(), nodes.end(), [&](const Node& node) {
    return node.assignment->way == Assignment::Way::transfer && given.contains(node.inputs[0]) &&
           node.outputs[0]->device != nullptr && node.outputs[0]->device->can_record();
  });
}

class Mover {
 public:
  explicit Mover(std::vector<Node>& nodes) : nodes_(&nodes) {}

  /// Replaces `value` by its copy on a device or the host, which all readers there share.
  void move(ValuePtr& value, const Device* device) {
    if (!value || value->device == device) return;
    if (device != nullptr && value->device != nullptr) move(value, nullptr);
    ValuePtr& copy = copies_[{value, device}];
    if (!copy) {
      Node transfer = make_transfer(value, device);
      copy = transfer.outputs[0];
      // A constant is uploaded once, when the model is prepared.
      if (!value->constant()) nodes_->push_back(std::move(transfer));
    }
    value = copy;
  }

 private:
  std::vector<Node>* nodes_;
  std::map<std::pair<ValuePtr, const Device*>, ValuePtr> copies_;
};

}  // namespace

Node make_transfer(const ValuePtr& source, const Device* device) {
  const Op& upload = sdk::made_once([] { return transfer_op("Upload"); });
  const Op& download = sdk::made_once([] { return transfer_op("Download"); });
  const Op& op = device != nullptr ? upload : download;
  const std::string place = device != nullptr ? device->backend().name : "host";
  const auto target = std::make_shared<Value>(*source);
  target->device = device;
  target->name += source->name.empty() ? "" : "@" + place;
  return {.op = &op,
          .name = fmt::format("{} to {}", source->name, place),
          .sources = op.name,
          .inputs = {source},
          .outputs = {target},
          .assignment = std::make_shared<const Assignment>(Assignment{Assignment::Way::transfer})};
}

double transfer_cost(const Value& value) {
  const auto count = static_cast<size_t>(product(value.hint.shape).value());
  return 10'000 + static_cast<double>(sdk::byte_size(value.dtype(), count)) / 10;
}

void place_transfers(Graph& graph, ScheduleOptions options) {
  if (options.resident) make_inputs_resident(graph);
  if (options.state_count != 0) settle_states(graph, options.state_count);
  std::vector<Node> nodes;
  Mover mover(nodes);
  for (Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size() && !node.op->reads_only_shapes; ++i) {
      mover.move(node.inputs[i], device_for(node, i));
    }
    rebind_parts(node);
    for (const ValuePtr& output : node.outputs) {
      if (output) output->device = node.assignment->device();
    }
    nodes.push_back(std::move(node));
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (const size_t back = graph.outputs.size() - i; back <= options.state_count) {
      mover.move(graph.outputs[i], graph.inputs[graph.inputs.size() - back]->device);
    } else if (!options.resident) {
      mover.move(graph.outputs[i], nullptr);
    }
  }
  upload_inputs_first(nodes, graph.inputs);
  graph.nodes = std::move(nodes);
}

}  // namespace tenon::core
