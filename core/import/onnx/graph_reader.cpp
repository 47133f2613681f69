// Resolves names and attribute references, inlines functions, and hands each call to its op.
#include "core/import/onnx/graph_reader.hpp"

#include <algorithm>
#include <set>

#include "core/import/onnx/callees.hpp"
#include "core/import/onnx/node_order.hpp"
#include "core/import/onnx/standard_ops.hpp"
#include "core/ops/infer.hpp"

namespace tenon::core::onnx {
namespace {

int64_t standard_opset(const Opsets& opsets, int64_t fallback) {
  const auto found = opsets.find("");
  const int64_t opset = found == opsets.end() ? fallback : found->second;
  if (opset > newest_opset) {
    unsupported("it uses opset {}; export it with opset {} or older", opset, newest_opset);
  }
  return opset;
}

/// A reference to an attribute that the caller does not give counts as no attribute.
BoundAttributes bind_attributes(const NodeProto& node, Scope& scope) {
  BoundAttributes bound;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      bound[attribute.name] = {&attribute, &scope};
    } else if (scope.arguments == nullptr) {
      invalid(R"(attribute "{}" is a reference, but is not in a function)", attribute.name);
    } else if (scope.arguments->contains(attribute.reference)) {
      bound[attribute.name] = scope.arguments->at(attribute.reference);
    }
  }
  return bound;
}

void check_arguments(const FunctionProto& function, const BoundAttributes& arguments) {
  std::set known(function.attribute_names.begin(), function.attribute_names.end());
  for (const AttributeProto& standard : function.defaults) known.insert(standard.name);
  for (const auto& [name, argument] : arguments) {
    if (!known.contains(name)) {
      unsupported(R"(attribute "{}" is not understood)", name);
    }
  }
}

void define(std::string_view name, ValuePtr value, Scope& scope) {
  if (scope.initializers.contains(name) || !scope.values.emplace(name, std::move(value)).second) {
    invalid(R"(the value "{}" is made more than once)", name);
  }
}

}  // namespace

GraphReader::GraphReader(const ModelProto& model, TensorReader& tensors,
                         const ImportOptions& options)
    : model_(&model), tensors_(&tensors), options_(&options) {
  for (const ValueInfoProto& input : model.graph.inputs) value_names_.emplace(input.name);
  for (const auto& [name, tensor] : model.graph.initializers) value_names_.emplace(name);
  for (const NodeProto& node : model.graph.nodes) {
    for (const std::string_view name : node.outputs) value_names_.emplace(name);
  }
}

Scope GraphReader::main_scope() const {
  const auto& initializers = model_->graph.initializers;
  return {.opset = standard_opset(model_->opsets, 0),
          .initializers = {initializers.rbegin(), initializers.rend()}};
}

std::string GraphReader::value_name(std::string_view name, const Scope& scope) {
  if (scope.prefix.empty()) return std::string(name);
  if (scope.public_names.contains(name)) return scope.public_names.at(name);
  std::string unique = sdk::text(scope.prefix, name);
  while (!value_names_.insert(unique).second) unique += sdk::text("#", value_names_.size());
  return unique;
}

/// A function or a body may be read many times, and its copies share their tensors.
TensorPtr GraphReader::read_tensor(const TensorProto& tensor) {
  TensorPtr& decoded = decoded_[tensor.message.data()];
  if (!decoded) decoded = tensors_->read(tensor);
  return decoded;
}

std::optional<ValuePtr> GraphReader::find(std::string_view name, Scope& scope) {
  for (Scope* around = &scope; around != nullptr; around = around->outer) {
    if (const auto found = around->values.find(name); found != around->values.end()) {
      return found->second;
    }
    const auto initializer = around->initializers.extract(name);
    if (!initializer) continue;
    try {
      TensorPtr tensor = read_tensor(initializer.mapped());
      return around->values[initializer.key()] =
                 make_constant(std::move(tensor), value_name(name, *around));
    } catch (const Error& error) {
      fail(error.status(), R"(initialiser "{}": {})", name, error.what());
    }
  }
  return std::nullopt;
}

ValuePtr GraphReader::result(std::string_view name, Scope& scope) {
  ValuePtr value = find(name, scope).value_or(nullptr);
  if (!value) invalid(R"(nothing makes the output "{}")", name);
  return value;
}

void GraphReader::read_nodes(const std::vector<NodeProto>& nodes, Scope& scope, Builder& builder) {
  for (const NodeProto* node : in_running_order(nodes)) {
    const std::string name = sdk::text(scope.prefix, local_name(*node));
    try {
      read_node(*node, name, scope, builder);
    } catch (const Error& error) {
      blame(fmt::format(R"(node "{}" ({}))", name, qualified_name(*node)), error);
    }
  }
}

void GraphReader::read_node(const NodeProto& node, const std::string& name, Scope& scope,
                            Builder& builder) {
  Call call{.builder = builder,
            .op = node.op,
            .opset = scope.opset,
            .producer = model_->producer,
            .pool_indices = &pool_indices_};
  call.builder.set_origin(name, qualified_name(node));
  for (const std::string_view output : node.outputs) call.wanted.push_back(!output.empty());
  if (std::find(call.wanted.begin(), call.wanted.end(), true) == call.wanted.end()) return;
  call.inputs = read_inputs(node, scope);
  std::vector<std::string> names;
  for (const std::string_view output : node.outputs) names.push_back(value_name(output, scope));

  BoundAttributes attributes = bind_attributes(node, scope);
  const auto [is_standard, function, custom_op] = find_callee(node, *model_, *options_);
  Values outputs;
  if (function != nullptr) {
    Scope inner{.prefix = name + "/", .opset = standard_opset(function->opsets, scope.opset)};
    for (size_t i = 0; i < std::min(names.size(), function->outputs.size()); ++i) {
      if (call.wanted[i]) inner.public_names.emplace(function->outputs[i], names[i]);
    }
    outputs =
        inline_function(*function, std::move(inner), std::move(attributes), builder, call.inputs);
  } else {
    if (is_standard && scope.opset < 1) invalid("the model does not import the standard opset");
    for (const auto& [key, bound] : attributes) read_attribute(key, bound, name, call);
    outputs = is_standard ? add_standard_op(call) : call.add(*custom_op);
  }

  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= outputs.size() || !outputs[i]) invalid("it makes no output {}", i);
    if (outputs[i]->name.empty()) outputs[i]->name = std::move(names[i]);
    define(node.outputs[i], outputs[i], scope);
  }
}

Values GraphReader::read_inputs(const NodeProto& node, Scope& scope) {
  Values inputs;
  for (const std::string_view name : node.inputs) {
    std::optional<ValuePtr> input = name.empty() ? ValuePtr() : find(name, scope);
    if (!input) invalid(R"(nothing makes its input "{}")", name);
    inputs.push_back(std::move(*input));
  }
  return inputs;
}

void GraphReader::read_attribute(std::string_view key, BoundAttribute bound,
                                 const std::string& node_name, Call& call) {
  using Kind = AttributeProto::Kind;
  const AttributeProto& attribute = *bound.attribute;
  switch (attribute.kind) {
    case Kind::integers:
      return call.attributes.set({key, attribute.integers});
    case Kind::reals:
      return call.attributes.set({key, attribute.reals});
    case Kind::strings:
      return call.attributes.set(
          {key, std::vector<std::string>(attribute.strings.begin(), attribute.strings.end())});
    case Kind::tensor: {
      // Kernels read attributes as they are, but a Constant is a weight like any other.
      const TensorPtr tensor = read_tensor(attribute.tensor);
      const bool is_weight = call.op == "Constant";
      return call.attributes.set({key, is_weight ? tensor : Tensor::aligned(tensor)});
    }
    case Kind::type:
      call.types[key] = attribute.type;
      return;
    case Kind::graph: {
      const Scope inner{.outer = bound.scope,
                        .prefix = sdk::text(node_name, "/", key, "/"),
                        .opset = bound.scope->opset,
                        .arguments = bound.scope->arguments};
      call.bodies[key] = [this, &attribute, inner](const Builder& around, const auto& facts) {
        return around.body(facts, [&](Builder& builder, const Values& inputs) {
          return read_body(attribute.graph, inner, builder, inputs);
        });
      };
      return;
    }
    case Kind::other:
      unsupported(R"(attribute "{}" is of a type that is not supported)", key);
  }
}

Values GraphReader::read_body(const GraphProto& body, Scope scope, Builder& builder,
                              const Values& inputs) {
  scope.initializers.insert(body.initializers.rbegin(), body.initializers.rend());
  // Old files list initialisers among the inputs, after those that are fed.
  Names names;
  for (const ValueInfoProto& input : body.inputs) {
    if (names.size() < inputs.size() || !scope.initializers.contains(input.name)) {
      names.push_back(input.name);
    }
  }
  if (names.size() != inputs.size()) {
    invalid("its body takes {} inputs but is given {}", names.size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i]->name = value_name(names[i], scope);
    scope.initializers.erase(names[i]);
    define(names[i], inputs[i], scope);
  }
  read_nodes(body.nodes, scope, builder);
  Values outputs;
  for (const ValueInfoProto& output : body.outputs) outputs.push_back(result(output.name, scope));
  return outputs;
}

Values GraphReader::inline_function(const FunctionProto& function, Scope scope,
                                    BoundAttributes arguments, Builder& builder,
                                    const Values& inputs) {
  if (inputs.size() > function.inputs.size()) {
    invalid("it has {} inputs but takes at most {}", inputs.size(), function.inputs.size());
  }
  check_arguments(function, arguments);
  for (const AttributeProto& standard : function.defaults) {
    arguments.emplace(standard.name, BoundAttribute{&standard, &scope});
  }
  scope.arguments = &arguments;
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    define(function.inputs[i], i < inputs.size() ? inputs[i] : nullptr, scope);
  }
  read_nodes(function.nodes, scope, builder);
  Values outputs;
  for (const std::string_view name : function.outputs) outputs.push_back(result(name, scope));
  return outputs;
}

}  // namespace tenon::core::onnx
