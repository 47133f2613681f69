// One use of an ONNX op, on its way to becoming nodes.
#pragma once

#include <unordered_set>

#include "core/import/onnx/messages.hpp"
#include "core/ops/builder.hpp"

namespace tenon::core::onnx {

/// Reads a graph attribute as a body whose inputs have the given facts.
using BodyReader = std::function<Graph(const Builder&, const std::vector<Facts>&)>;

struct Call {
  Builder builder;
  std::string_view op;
  int64_t opset = 0;
  std::string_view producer;                             // of the model
  std::unordered_set<ValuePtr>* pool_indices = nullptr;  // that its MaxPools have made so far
  Values inputs;
  std::vector<bool> wanted;  // for each output
  Attributes attributes;
  /// The attributes that no node can hold. An op's conversion takes out those that it knows.
  std::map<std::string_view, BodyReader> bodies;
  std::map<std::string_view, TypeProto> types;

  /// Throws if it is omitted.
  const ValuePtr& input(size_t index) const;
  void set_input(size_t index, ValuePtr value);
  BodyReader take_body(std::string_view name);

  /// Adds a node with this call's operands and attributes.
  Values add(const Op& definition, std::vector<Graph> graphs = {});
  /// The same for the built-in op named `op`.
  Values add(std::vector<Graph> graphs = {});
};

}  // namespace tenon::core::onnx
