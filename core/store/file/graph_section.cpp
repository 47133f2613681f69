// Lays out a graph's tensors, numbers its values and builds its tables.
#include "core/store/file/graph_section.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/import/tenon/header.hpp"
#include "core/ops/op.hpp"
#include "graph_generated.h"

namespace tenon::core {
namespace {

using flatbuffers::Offset;

/// Tensors that share their elements, as a reshaped one does, share them in the file too.
using Elements = std::pair<const std::byte*, size_t>;
using Placements = std::map<Elements, uint64_t>;

Elements elements_of(const Tensor& tensor) {
  return {tensor.data(), tensor.byte_size()};
}

void gather_tensors(const Graph& graph, std::vector<TensorPtr>& tensors) {
  const auto gather = [&](const Values& values) {
    for (const ValuePtr& value : values) {
      if (value && value->constant()) tensors.push_back(value->constant());
    }
  };
  for (const Node& node : graph.nodes) {
    gather(node.inputs);
    for (const Attribute& attribute : node.attributes) {
      if (attribute.tensor) tensors.push_back(attribute.tensor);
    }
    for (const Graph& body : node.bodies) gather_tensors(body, tensors);
  }
  gather(graph.outputs);
}

/// The small ones go first and together: a prepared file's runs read them, but few of the others.
Placements place_tensors(const ImportedModel& model, const Appender& append) {
  constexpr size_t small = size_t{16} << 10;
  std::vector<TensorPtr> tensors;
  gather_tensors(model.graph, tensors);
  for (const Port& port : model.inputs) {
    if (port.initial) tensors.push_back(port.initial);
  }
  Placements placements;
  for (const bool is_small : {true, false}) {
    for (const TensorPtr& tensor : tensors) {
      const Elements elements = elements_of(*tensor);
      if ((elements.second <= small) != is_small || placements.contains(elements)) continue;
      placements[elements] = append({elements.first, elements.second});
      tensor->release_pages();
    }
  }
  return placements;
}

class SectionBuilder {
 public:
  explicit SectionBuilder(Placements placements) : placements_(std::move(placements)) {}

  std::vector<std::byte> build(const ImportedModel& model) {
    const auto graph = add_graph(model.graph, {});
    const auto inputs = add_ports(model.inputs, &model.graph.inputs);
    const auto outputs = add_ports(model.outputs, nullptr);
    std::vector<Offset<stored::Property>> metadata;
    for (const auto& [key, value] : model.metadata) {
      const auto name = builder_.CreateString(key);
      metadata.push_back(stored::CreateProperty(builder_, name, builder_.CreateString(value)));
    }
    stored::FinishModelBuffer(
        builder_, stored::CreateModelDirect(builder_, &values_, graph, &inputs, &outputs, &metadata,
                                            model.is_simplified));
    const auto bytes = std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    return {bytes.begin(), bytes.end()};
  }

 private:
  using Indices = std::vector<int32_t>;

  Offset<stored::Tensor> add_tensor(const Tensor& tensor) {
    return stored::CreateTensorDirect(builder_, tensor.dtype(), &tensor.dims(),
                                      placements_.at(elements_of(tensor)));
  }

  Offset<stored::Type> add_type(const Facts& facts) {
    Dims dims;
    for (const Dim dim : facts.shape) dims.push_back(dim.value_or(TENON_UNKNOWN));
    return stored::CreateTypeDirect(builder_, facts.dtype,
                                    static_cast<stored::Container>(facts.container),
                                    facts.ranked ? &dims : nullptr, facts.item_ranks);
  }

  int32_t add_value(const Value& value, Offset<stored::Tensor> tensor, Offset<stored::Type> type) {
    values_.push_back(
        stored::CreateValue(builder_, builder_.CreateString(value.name), tensor, type));
    return static_cast<int32_t>(values_.size() - 1);
  }

  /// A body's input that is known to be constant is read as that constant.
  int32_t index_of(const ValuePtr& value) {
    if (!value) return omitted_operand;
    if (!value->constant()) return variables_.at(value.get());
    const auto [entry, is_new] = constants_.try_emplace({value->constant().get(), value->name});
    if (is_new) entry->second = add_value(*value, add_tensor(*value->constant()), 0);
    return entry->second;
  }

  Indices indices_of(const Values& values) {
    Indices indices;
    for (const ValuePtr& value : values) indices.push_back(index_of(value));
    return indices;
  }

  Offset<stored::Attribute> add_attribute(const Attribute& attribute) {
    const auto name = builder_.CreateString(attribute.name);
    switch (attribute.kind) {
      case TENON_ATTRIBUTE_INTEGERS:
        return stored::CreateAttribute(builder_, name, builder_.CreateVector(attribute.integers));
      case TENON_ATTRIBUTE_REALS:
        return stored::CreateAttribute(builder_, name, 0, builder_.CreateVector(attribute.reals));
      case TENON_ATTRIBUTE_STRINGS:
        return stored::CreateAttribute(builder_, name, 0, 0,
                                       builder_.CreateVectorOfStrings(attribute.strings));
      default:
        return stored::CreateAttribute(builder_, name, 0, 0, 0, add_tensor(*attribute.tensor));
    }
  }

  static std::vector<stored::Instruction> spell(const Expression& expression) {
    std::vector<stored::Instruction> instructions;
    for (const auto& [opcode, dtype, arguments, immediate] : expression) {
      instructions.emplace_back(opcode, dtype, arguments[0], arguments[1], arguments[2],
                                std::bit_cast<int64_t>(immediate));
    }
    return instructions;
  }

  template <class List>
  static const List* unless_empty(const List& list) {
    return list.empty() ? nullptr : &list;
  }

  Offset<stored::Node> add_node(const Node& node) {
    if (node.quantised)
      unsupported("{}: its quantisation must be nodes to be saved", node.describe());
    Indices inputs = indices_of(node.inputs);
    std::vector<Offset<stored::Graph>> bodies;
    for (const Graph& body : node.bodies) {
      bodies.push_back(add_graph(body, std::span(inputs).last(node.capture_count)));
    }
    inputs.resize(inputs.size() - node.capture_count);
    Indices outputs;
    for (const ValuePtr& output : node.outputs) {
      outputs.push_back(output ? variables_[output.get()] = add_value(*output, 0, 0)
                               : omitted_operand);
    }
    std::vector<Offset<stored::Attribute>> attributes;
    for (const Attribute& each : node.attributes) attributes.push_back(add_attribute(each));
    const std::vector<stored::Instruction> expression = spell(node.expression);
    // FlatBuffers cannot pass 2 GiB, and does not survive the attempt.
    if (builder_.GetSize() > INT32_MAX / 2) unsupported("the graph is too large for a file");
    return stored::CreateNodeDirect(
        builder_, node.op->name.c_str(), node.name.c_str(), node.sources.c_str(), &inputs, &outputs,
        unless_empty(attributes), unless_empty(expression), unless_empty(bodies));
  }

  /// A body is saved open: in place of its last inputs it reads the values that they capture.
  Offset<stored::Graph> add_graph(const Graph& graph, std::span<const int32_t> captures) {
    const size_t own = graph.inputs.size() - captures.size();
    Indices inputs;
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const Value& input = *graph.inputs[i];
      if (i < own) inputs.push_back(add_value(input, 0, add_type(input.facts)));
      variables_[&input] = i < own ? inputs.back() : captures[i - own];
    }
    std::vector<Offset<stored::Node>> nodes;
    for (const Node& node : graph.nodes) nodes.push_back(add_node(node));
    const Indices outputs = indices_of(graph.outputs);
    return stored::CreateGraphDirect(builder_, &inputs, &nodes, &outputs);
  }

  /// `hinted` is null for outputs.
  std::vector<Offset<stored::Port>> add_ports(const std::vector<Port>& ports,
                                              const Values* hinted) {
    std::vector<Offset<stored::Port>> tables;
    for (const Port& port : ports) {
      const auto name = builder_.CreateString(port.name);
      const auto dim_names = builder_.CreateVectorOfStrings(port.dim_names);
      const Value* input = hinted != nullptr ? hinted->at(tables.size()).get() : nullptr;
      const bool is_open = input != nullptr && !input->facts.is_static();
      const auto declared =
          port.declared ? builder_.CreateVector(port.declared->data(), port.declared->size()) : 0;
      const auto hint = is_open ? builder_.CreateVector(to_dims(input->hint.shape)) : 0;
      const auto fed_by = port.fed_by.empty() ? 0 : builder_.CreateString(port.fed_by);
      const auto initial = port.initial ? add_tensor(*port.initial) : 0;
      tables.push_back(stored::CreatePort(builder_, name, dim_names, hint, declared, port.scale,
                                          port.zero_point, fed_by, initial));
    }
    return tables;
  }

  Placements placements_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<stored::Value>> values_;
  std::unordered_map<const Value*, int32_t> variables_;
  std::map<std::pair<const Tensor*, std::string>, int32_t> constants_;
};

}  // namespace

std::vector<std::byte> write_graph_section(const ImportedModel& model, const Appender& append) {
  return SectionBuilder(place_tensors(model, append)).build(model);
}

}  // namespace tenon::core
