// Builds the nodes of ONNX graphs, with their bodies and the functions that they call.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "core/import/import.hpp"
#include "core/import/onnx/call.hpp"
#include "core/import/onnx/tensor_reader.hpp"

namespace tenon::core::onnx {

struct Scope;

/// An attribute, and the scope whose names it can read if it is a graph.
struct BoundAttribute {
  const AttributeProto* attribute;
  Scope* scope;
};

using BoundAttributes = std::map<std::string_view, BoundAttribute>;

/// What names mean in the main graph, in a body, or in one call of a function.
struct Scope {
  Scope* outer = nullptr;  // a body sees the names around it; a function does not
  std::string prefix;      // for the names of nodes and values; empty in the main graph
  int64_t opset = 0;       // of the standard domain
  const BoundAttributes* arguments = nullptr;  // of the enclosing call of a function
  std::unordered_map<std::string_view, ValuePtr> values;
  std::unordered_map<std::string_view, TensorProto> initializers;  // those not yet read
  /// The caller's names for the outputs of a function.
  std::unordered_map<std::string_view, std::string> public_names;
};

/// The model must have passed check_inlined_size, which bounds the depth and the count of calls.
class GraphReader {
 public:
  GraphReader(const ModelProto& model, TensorReader& tensors, const ImportOptions& options);

  /// The scope of the main graph, with its initialisers.
  Scope main_scope() const;
  void read_nodes(const std::vector<NodeProto>& nodes, Scope& scope, Builder& builder);

  /// Nothing if no scope has the name. In a function, an input that the caller omits is null.
  std::optional<ValuePtr> find(std::string_view name, Scope& scope);
  /// A graph's output.
  ValuePtr result(std::string_view name, Scope& scope);

 private:
  void read_node(const NodeProto& node, const std::string& name, Scope& scope, Builder& builder);
  Values read_inputs(const NodeProto& node, Scope& scope);
  void read_attribute(std::string_view key, BoundAttribute bound, const std::string& node_name,
                      Call& call);
  Values read_body(const GraphProto& body, Scope scope, Builder& builder, const Values& inputs);
  Values inline_function(const FunctionProto& function, Scope scope, BoundAttributes arguments,
                         Builder& builder, const Values& inputs);
  TensorPtr read_tensor(const TensorProto& tensor);
  std::string value_name(std::string_view name, const Scope& scope);

  const ModelProto* model_;
  TensorReader* tensors_;
  const ImportOptions* options_;
  std::unordered_set<std::string> value_names_;
  std::unordered_set<ValuePtr> pool_indices_;
  std::unordered_map<const char*, TensorPtr> decoded_;  // by their places in the file
};

}  // namespace tenon::core::onnx
