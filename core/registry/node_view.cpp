// Builds the C structs that describe a node.
#include "core/registry/node_view.hpp"

#include <algorithm>

#include "core/ops/op.hpp"
#include "core/ops/quantisation.hpp"

namespace tenon::core {
namespace {

Dims abi_dims(const Shape& shape) {
  Dims dims;
  for (const Dim dim : shape) dims.push_back(dim.value_or(TENON_UNKNOWN));
  return dims;
}

}  // namespace

NodeView::NodeView(const Node& node) {
  const auto show_value = [this](const ValuePtr& value) {
    return value ? show(value->facts, value->hint, value.get()) : nullptr;
  };
  const QuantisedOperands* quantised = node.quantised.get();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    inputs_.push_back(show_value(node.inputs[i]));
    if (quantised == nullptr || i >= quantised->inputs.size()) continue;
    if (const auto& quantisation = quantised->inputs[i]) show_quantisation(*quantisation);
  }
  for (const ValuePtr& output : node.outputs) outputs_.push_back(show_value(output));
  if (quantised != nullptr && quantised->output) show_quantisation(*quantised->output);
  if (node.is("Subgraph")) {
    for (const Node& part : node.bodies[0].nodes) {
      part_pointers_.push_back(parts_.emplace_back(part).get());
    }
  }
  finish(node);
}

NodeView::NodeView(const RuleContext& context) : outputs_(context.output_count()) {
  for (size_t i = 0; i < context.input_count(); ++i) {
    inputs_.push_back(context.has_input(i) ? show(context.input(i), complete_hint(context.input(i)),
                                                  context.node().inputs[i].get())
                                           : nullptr);
  }
  finish(context.node());
}

NodeView::~NodeView() = default;

void NodeView::set_packer(const std::string& creator) {
  packer_ = creator;
  for (NodeView& part : parts_) part.set_packer(creator);
}

const tenon_operand* NodeView::show(const Facts& facts, const Facts& hint, const Value* value) {
  Operand& operand = operands_.emplace_back();
  operand.shape = abi_dims(facts.shape);
  operand.hint = abi_dims(hint.shape);
  operand.constant = facts.constant;
  tenon_operand& raw = operand;
  raw = {.struct_size = sizeof raw,
         .dtype = facts.dtype,
         .format = value->format,
         .rank = facts.ranked ? static_cast<int32_t>(operand.shape.size()) : TENON_UNKNOWN,
         .dims = operand.shape.data(),
         .hint_rank = static_cast<int32_t>(operand.hint.size()),
         .hint_dims = operand.hint.data(),
         .is_constant = facts.constant != nullptr,
         .id = reinterpret_cast<size_t>(value)};
  return &raw;
}

void NodeView::show_quantisation(const Quantisation& quantisation) {
  Operand& operand = operands_.back();
  operand.scales = Tensor::aligned(quantisation.scales->constant());
  const size_t count = operand.scales->count();
  operand.zero_points = quantisation.listed_zero_points();
  const bool is_shifted = !operand.zero_points.empty();
  operand.scaling = {.struct_size = sizeof operand.scaling,
                     .count = count,
                     .scales = reinterpret_cast<const float*>(operand.scales->data()),
                     .zero_points = is_shifted ? operand.zero_points.data() : nullptr,
                     .axis = static_cast<int32_t>(quantisation.axis),
                     .block_size = quantisation.block_size};
  operand.quantisation = &operand.scaling;
}

void NodeView::show_attributes(const Attributes& attributes) {
  for (const Attribute& attribute : attributes) {
    Entry& entry = entries_.emplace_back();
    const auto list = [&](const auto& values) {
      entry.raw = {sizeof entry.raw, attribute.name.c_str(), attribute.kind, std::size(values),
                   std::data(values)};
    };
    if (attribute.kind == TENON_ATTRIBUTE_INTEGERS) {
      list(attribute.integers);
    } else if (attribute.kind == TENON_ATTRIBUTE_REALS) {
      list(attribute.reals);
    } else if (attribute.kind == TENON_ATTRIBUTE_STRINGS) {
      for (const std::string& text : attribute.strings) entry.strings.push_back(text.c_str());
      list(entry.strings);
    } else {
      entry.tensor = Tensor::aligned(attribute.tensor);
      entry.tensor_view = entry.tensor->view();
      list(std::span(&entry.tensor_view, 1));
    }
    attributes_.push_back(&entry.raw);
  }
}

void NodeView::finish(const Node& node) {
  node_ = &node;
  show_attributes(node.attributes);
  raw_ = {.struct_size = sizeof raw_,
          .op = node.op->name.c_str(),
          .name = node.name.c_str(),
          .input_count = inputs_.size(),
          .inputs = inputs_.data(),
          .output_count = outputs_.size(),
          .outputs = outputs_.data(),
          .attribute_count = attributes_.size(),
          .attributes = attributes_.data(),
          .instruction_count = node.expression.size(),
          .instructions = node.expression.data(),
          .constant = constant,
          .host_data = this,
          .part_count = part_pointers_.size(),
          .parts = part_pointers_.data()};
}

const void* NodeView::constant(const tenon_node* node, size_t input) {
  const std::vector<const tenon_operand*>& inputs = of(node).inputs_;
  if (input >= inputs.size() || inputs[input] == nullptr) return nullptr;
  TensorPtr& constant = static_cast<const Operand*>(inputs[input])->constant;
  if (!constant) return nullptr;
  tenon_error ignored;
  const auto align = [&] { constant = Tensor::aligned(constant); };
  return sdk::guard(&ignored, align) == TENON_OK ? constant->data() : nullptr;
}

}  // namespace tenon::core
