// Reads the main graph's inputs and outputs. Of the shapes that a file declares, only those of the
// inputs are believed: the others go stale whenever a model is edited.
#include "core/import/onnx/model_reader.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/import/hints.hpp"
#include "core/import/onnx/callees.hpp"
#include "core/import/onnx/graph_reader.hpp"
#include "core/import/onnx/inlined_size.hpp"
#include "core/ops/infer.hpp"

namespace tenon::core::onnx {
namespace {

[[noreturn]] void refuse_port(std::string_view kind, std::string_view name,
                              std::string_view container) {
  unsupported(R"({} "{}" is of {} type, but a model's {}s must be tensors)", kind, name, container,
              kind);
}

void require_tensor(std::string_view kind, const ValueInfoProto& port) {
  if (!port.type.containers.empty()) refuse_port(kind, port.name, port.type.containers[0]);
}

/// Exporters give one name to dimensions that differ, so each gets a symbol of its own.
Facts input_facts(const TypeProto& type) {
  Facts facts{.dtype = to_dtype(type.element_type), .ranked = type.shape.has_value()};
  if (!type.shape) return facts;
  for (const DimensionProto& dim : *type.shape) {
    facts.shape.push_back(dim.value > 0 ? Dim(dim.value) : Dim::unknown());
  }
  checked_byte_size(facts.dtype, least_dims(facts.shape));
  return facts;
}

Port make_port(const ValueInfoProto& declared, const Facts& facts) {
  Port port{std::string(declared.name), std::vector<std::string>(facts.shape.size())};
  const auto& shape = declared.type.shape;
  if (!shape || shape->size() > TENON_MAX_RANK) return port;
  if (facts.ranked && shape->size() != facts.shape.size()) return port;
  port.dim_names.resize(shape->size());
  port.declared.emplace();
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    if (!facts.ranked || !facts.shape[axis].known()) port.dim_names[axis] = (*shape)[axis].name;
    port.declared->push_back(std::max<int64_t>((*shape)[axis].value, TENON_UNKNOWN));
  }
  return port;
}

/// The names of the inputs' unknown dimensions, by the hashes of their symbols.
using SymbolNames = std::unordered_map<uint64_t, std::string>;

SymbolNames name_symbols(const ImportedModel& imported) {
  SymbolNames names;
  for (size_t input = 0; input < imported.inputs.size(); ++input) {
    const Shape& shape = imported.graph.inputs[input]->facts.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].known()) names[shape[axis].hash()] = imported.inputs[input].dim_names[axis];
    }
  }
  return names;
}

void add_input(const ValueInfoProto& declared, Scope& scope, ImportedModel& imported) {
  require_tensor("input", declared);
  try {
    const ValuePtr input = make_input(input_facts(declared.type), std::string(declared.name));
    if (!scope.values.emplace(declared.name, input).second) invalid("it is declared twice");
    imported.graph.inputs.push_back(input);
    imported.inputs.push_back(make_port(declared, input->facts));
  } catch (const Error& error) {
    blame(fmt::format(R"(input "{}")", declared.name), error);
  }
}

void add_output(const ValueInfoProto& declared, ValuePtr value, const SymbolNames& symbols,
                ImportedModel& imported) {
  if (value->facts.container != Container::tensor) refuse_port("output", declared.name, "sequence");
  Port& port = imported.outputs.emplace_back(make_port(declared, value->facts));
  for (size_t axis = 0; axis < value->facts.shape.size(); ++axis) {
    std::string& name = port.dim_names[axis];
    const auto found = symbols.find(value->facts.shape[axis].hash());
    if (name.empty() && found != symbols.end()) name = found->second;
  }
  imported.graph.outputs.push_back(std::move(value));
}

/// The author's own properties, and then what the file says of itself.
void add_metadata(const ModelProto& model, ImportedModel& imported) {
  for (const auto& [key, value] : model.metadata) imported.metadata.emplace_back(key, value);
  const auto add_origin = [&](const std::string& key, std::string_view value) {
    if (!value.empty()) imported.metadata.emplace_back("tenon.origin." + key, value);
  };
  add_origin("producer_name", model.producer);
  add_origin("domain", model.domain);
  add_origin("version", model.version ? std::to_string(*model.version) : "");
  add_origin("description", model.description);
  add_origin("graph_name", model.graph.name);
  add_origin("graph_description", model.graph.description);
}

}  // namespace

ImportedModel read_model(const ModelProto& model, TensorReader& tensors,
                         const ImportOptions& options, Workspace& workspace) {
  GraphReader reader(model, tensors, options);
  Scope scope = reader.main_scope();
  refuse_unsupported_ops(model, options);
  check_inlined_size(model, options);

  ImportedModel imported;
  add_metadata(model, imported);
  for (const ValueInfoProto& input : model.graph.inputs) {
    if (!scope.initializers.contains(input.name)) add_input(input, scope, imported);
  }
  if (model.graph.outputs.empty()) invalid("it has no outputs");
  for (const ValueInfoProto& output : model.graph.outputs) require_tensor("output", output);
  apply_hints(imported, options.hints);

  Builder builder(imported.graph, workspace);
  reader.read_nodes(model.graph.nodes, scope, builder);
  const SymbolNames symbols = name_symbols(imported);
  for (const ValueInfoProto& output : model.graph.outputs) {
    add_output(output, reader.result(output.name, scope), symbols, imported);
  }
  for (const std::string& tap : options.taps) {
    std::optional<ValuePtr> value = reader.find(tap, scope);
    if (!value) fail(TENON_ERROR_INVALID_ARGUMENT, R"(it has no value "{}" to tap)", tap);
    add_output({.name = tap}, std::move(*value), symbols, imported);
  }
  return imported;
}

}  // namespace tenon::core::onnx
