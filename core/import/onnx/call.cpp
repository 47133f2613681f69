// Turns a call into a node.
#include "core/import/onnx/call.hpp"

#include "core/ops/op.hpp"

namespace tenon::core::onnx {

const ValuePtr& Call::input(size_t index) const {
  if (index >= inputs.size() || !inputs[index]) invalid("input {} is missing", index);
  return inputs[index];
}

void Call::set_input(size_t index, ValuePtr value) {
  if (inputs.size() <= index) inputs.resize(index + 1);
  if (inputs[index]) invalid("it takes no input {} in opset {}", index, opset);
  inputs[index] = std::move(value);
}

BodyReader Call::take_body(std::string_view name) {
  auto entry = bodies.extract(name);
  if (!entry) invalid(R"(attribute "{}" must be given, and hold a graph)", name);
  return std::move(entry.mapped());
}

Values Call::add(const Op& definition, std::vector<Graph> graphs) {
  if (!bodies.empty() || !types.empty()) {
    unsupported(R"(attribute "{}" is not understood)",
                bodies.empty() ? types.begin()->first : bodies.begin()->first);
  }
  Values outputs;
  for (const bool is_wanted : wanted) {
    outputs.push_back(is_wanted ? std::make_shared<Value>() : nullptr);
  }
  const Arity arity = definition.outputs;
  while (arity.most != Arity::many && outputs.size() > arity.least && !outputs.back()) {
    outputs.pop_back();
  }
  return builder.add(Node{.op = &definition,
                          .attributes = attributes,
                          .inputs = inputs,
                          .outputs = std::move(outputs),
                          .bodies = std::move(graphs)});
}

Values Call::add(std::vector<Graph> graphs) {
  const Op* definition = find_builtin_op(op);
  if (definition == nullptr) unsupported("the op {} is not supported", op);
  return add(*definition, std::move(graphs));
}

}  // namespace tenon::core::onnx
