// Picks the subgraph to run, and reads its inputs and outputs. Of the shapes that the file
// declares, only those of the inputs are believed.
#include "core/import/tflite/model_reader.hpp"

#include <algorithm>

#include "core/import/hints.hpp"
#include "core/import/tflite/graph_reader.hpp"
#include "core/import/tflite/inlined_size.hpp"
#include "core/import/tflite/ops/converters.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core::tflite {
namespace {

Ends unnamed_ends(const Dims& tensors) {
  Ends ends;
  for (const int64_t tensor : tensors) ends.emplace_back(tensor, "");
  return ends;
}

Ends named_ends(const std::vector<const schema::SignaturePort*>& ports) {
  Ends ends;
  for (const schema::SignaturePort* port : ports)
    ends.emplace_back(port->tensor(), text(port->name()));
  return ends;
}

std::string signature_keys(const File& file) {
  const std::vector<const schema::Signature*> signatures = items(file.model().signatures());
  size_t bytes = 0;
  for (const schema::Signature* signature : signatures) bytes += text(signature->key()).size();
  check_memory(bytes);
  std::string keys;
  for (const schema::Signature* signature : signatures) {
    keys += sdk::text(keys.empty() ? "" : ",", text(signature->key()));
  }
  return keys;
}

Entry find_entry(const File& file, const std::string& key) {
  if (key.empty()) {
    const schema::Subgraph& first = file.subgraph(0);
    return {0, unnamed_ends(numbers(first.inputs())), unnamed_ends(numbers(first.outputs()))};
  }
  for (const schema::Signature* signature : items(file.model().signatures())) {
    if (text(signature->key()) != key) continue;
    return {signature->subgraph(), named_ends(items(signature->inputs())),
            named_ends(items(signature->outputs()))};
  }
  const std::string keys = signature_keys(file);
  fail(TENON_ERROR_INVALID_ARGUMENT, R"(it has no signature "{}"; it has {})", key,
       keys.empty() ? "none" : keys);
}

std::string_view reason_to_refuse(const Kind& kind) {
  if (!kind.is_custom) return "";
  if (kind.name.starts_with("Flex")) {
    return " (Flex ops need TensorFlow itself; convert the model without SELECT_TF_OPS)";
  }
  return " (custom; no plugin defines tflite::NAME)";
}

/// Names them all at once. Those that only another signature reaches do no harm.
void refuse_unsupported_ops(const File& file, int64_t entry, const ImportOptions& options) {
  std::map<std::string_view, std::set<std::string>> by_reason;
  std::set<int64_t> seen = {entry};
  for (Dims waiting = {entry}; !waiting.empty();) {
    const schema::Subgraph& subgraph = file.subgraph(waiting.back());
    waiting.pop_back();
    for (const schema::Operator* op : items(subgraph.operators())) {
      const Kind kind = file.kind(*op);
      if (!find_converter(kind, options)) by_reason[reason_to_refuse(kind)].insert(kind.name);
      for (const int64_t callee : called_subgraphs(*op)) {
        if (seen.insert(callee).second) waiting.push_back(callee);
      }
    }
  }
  size_t count = 0;
  std::string list;
  for (const auto& [reason, names] : by_reason) {
    std::string group;
    for (const std::string& name : names) group += sdk::text(group.empty() ? "" : ", ", name);
    list += sdk::text(list.empty() ? "" : "; ", group, reason);
    count += names.size();
  }
  if (count != 0) unsupported("it has {} unsupported op{}: {}", count, count == 1 ? "" : "s", list);
}

std::string port_name(Scope& scope, const Declared& tensor, std::string_view in_signature) {
  return in_signature.empty() ? scope.name(tensor) : std::string(in_signature);
}

Port make_port(const Declared& tensor, const std::string& name, const Facts& facts) {
  if (tensor.is_complex() || sdk::is_narrow(tensor.dtype())) {
    unsupported("{} is of a type that cannot be an input or an output", tensor.describe());
  }
  Port port{name, std::vector<std::string>(facts.shape.size())};
  if (facts.ranked && tensor.dims().size() == facts.rank()) port.declared = tensor.open_dims();
  const std::optional<Quantisation> quantisation = tensor.quantisation();
  if (quantisation && quantisation->is_per_tensor()) {
    port.scale = quantisation->scale();
    port.zero_point = static_cast<int32_t>(quantisation->zero_point());
  }
  return port;
}

/// For an open dimension, where a converter writes 1 unless it is told better.
int64_t guess_dim(size_t axis, size_t rank) {
  if (axis == 0) return 1;
  if (rank != 4) return 64;
  return axis == 3 ? 3 : 224;
}

void add_input(Scope& scope, const Declared& tensor, const std::string& name,
               ImportedModel& model) {
  const Dims open = tensor.open_dims();
  Dims likely = tensor.dims();
  Facts facts = Facts::of(tensor.dtype(), to_shape(open));
  for (size_t axis = 0; axis < open.size(); ++axis) {
    if (open[axis] != TENON_UNKNOWN) continue;
    facts.shape[axis] = Dim::unknown();
    if (likely[axis] <= 1) likely[axis] = guess_dim(axis, open.size());
  }
  const ValuePtr input = make_input(facts, name);
  checked_byte_size(facts.dtype, likely);
  input->hint.shape = to_shape(likely);
  scope.define(tensor, Term(input));
  model.inputs.push_back(make_port(tensor, name, facts));
  model.graph.inputs.push_back(input);
}

void add_output(const Operand& operand, const Declared& tensor, const std::string& name,
                Builder& builder, ImportedModel& model) {
  if (!operand.value.present()) unsupported("{} is a handle, not an output", tensor.describe());
  builder.set_origin(name, "");
  const ValuePtr value = in_file_order(vocabulary(builder), operand).value();
  if (value->name.empty()) value->name = name;
  model.outputs.push_back(make_port(tensor, name, value->facts));
  model.graph.outputs.push_back(value);
}

Declared find_tap(Scope& scope, const std::string& name) {
  const int64_t count = std::ssize(items(scope.subgraph().tensors()));
  for (int64_t index = 0; index < count; ++index) {
    if (scope.name(scope.declared(index)) == name) return scope.declared(index);
  }
  fail(TENON_ERROR_INVALID_ARGUMENT, R"(it has no tensor "{}" to tap)", name);
}

void add_metadata(const File& file, const Scope& scope, ImportedModel& model) {
  const auto add = [&](const char* key, std::string_view value) {
    if (!value.empty()) model.metadata.emplace_back(key, value);
  };
  add("tflite.signatures", signature_keys(file));
  add("tenon.origin.description", text(file.model().description()));
  add("tenon.origin.graph_name", text(scope.subgraph().name()));
}

}  // namespace

bool is_tflite_file(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && schema::ModelBufferHasIdentifier(bytes.data());
}

ImportedModel read_model(std::span<const std::byte> bytes, std::shared_ptr<const void> mapping,
                         const ImportOptions& options, Workspace& workspace) {
  const File file(bytes, std::move(mapping));
  const Entry entry = find_entry(file, options.signature);
  check_inlined_size(file, entry);
  refuse_unsupported_ops(file, entry.subgraph, options);
  if (entry.outputs.empty()) invalid("it has no outputs");

  ImportedModel model;
  Scope scope(file, entry.subgraph, "");
  add_metadata(file, scope, model);
  std::set<std::string> input_names;
  for (const auto& [index, name] : entry.inputs) {
    const Declared tensor = scope.declared(index);
    const std::string given = port_name(scope, tensor, name);
    if (!input_names.insert(given).second) invalid(R"(input "{}" is declared twice)", given);
    add_input(scope, tensor, given, model);
  }
  apply_hints(model, options.hints);

  GraphReader reader(file, options);
  Builder builder(model.graph, workspace);
  reader.read_operators(scope, builder);
  for (const auto& [index, name] : entry.outputs) {
    const Declared tensor = scope.declared(index);
    add_output(reader.read(scope, index), tensor, port_name(scope, tensor, name), builder, model);
  }
  for (const std::string& tap : options.taps) {
    const Declared tensor = find_tap(scope, tap);
    add_output(reader.read(scope, tensor.index()), tensor, tap, builder, model);
  }
  reader.variables().add_states(model);
  return model;
}

}  // namespace tenon::core::tflite
