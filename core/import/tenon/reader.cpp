// Adds a file's nodes through the Builder, so that every op's rules judge them again.
#include "core/import/tenon/reader.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/graph/memory.hpp"
#include "core/import/hints.hpp"
#include "core/import/tenon/fields.hpp"
#include "core/import/tenon/header.hpp"
#include "core/limits/limits.hpp"
#include "core/ops/infer.hpp"
#include "core/ops/op.hpp"

namespace tenon::core {
namespace {

/// What the Builder takes for granted of the core's own nodes.
void check_form(const Node& node) {
  const Op& op = *node.op;
  if (!node.expression.empty() && !node.is("Elementwise")) invalid("it cannot have an expression");
  if (!node.bodies.empty() && !op.infer_bodies) invalid("it cannot have a body");
}

class GraphRebuilder {
 public:
  GraphRebuilder(const stored::Model& model, FieldReader& fields, const ImportOptions& options,
                 Workspace& workspace)
      : table_(model.values()),
        fields_(&fields),
        options_(&options),
        workspace_(&workspace),
        values_(table_->size()),
        is_made_(table_->size()) {}

  Values make_inputs(const stored::Graph& graph) {
    Values inputs;
    for (const int32_t index : fields_->list(graph.inputs())) {
      const stored::Value& value = claim(index);
      const std::string name = fields_->text(value.name());
      try {
        if (value.type() == nullptr) invalid("it has no type");
        inputs.push_back(enter(index, make_input(fields_->facts(*value.type()), name)));
      } catch (const Error& error) {
        blame(fmt::format(R"(input "{}")", name), error);
      }
    }
    return inputs;
  }

  /// Completes a graph that has its inputs.
  void add_nodes(const stored::Graph& from, Graph& graph) {
    for (const stored::Node* node : *from.nodes()) add_node(*node, graph);
    for (const int32_t index : fields_->list(from.outputs())) graph.outputs.push_back(find(index));
  }

  /// A constant, or a value of the main graph; null if there is none.
  ValuePtr find_named(const std::string& name) const {
    const auto found = std::find_if(values_.begin(), values_.end(), [&](const ValuePtr& value) {
      return value && value->name == name;
    });
    return found == values_.end() ? nullptr : *found;
  }

 private:
  const stored::Value& entry(int32_t index) const {
    if (index < 0 || std::cmp_greater_equal(index, table_->size())) {
      invalid("there is no value {}", index);
    }
    return *table_->Get(static_cast<uint32_t>(index));
  }

  /// For an input or output, which is made once.
  const stored::Value& claim(int32_t index) {
    const stored::Value& value = entry(index);
    if (value.tensor() != nullptr || is_made_[static_cast<size_t>(index)]) {
      invalid("the value \"{}\" is made twice", value.name()->str());
    }
    is_made_[static_cast<size_t>(index)] = true;
    return value;
  }

  const ValuePtr& enter(int32_t index, ValuePtr value) {
    in_scope_.push_back(static_cast<size_t>(index));
    return values_[in_scope_.back()] = std::move(value);
  }

  ValuePtr find(int32_t index) {
    const stored::Value& value = entry(index);
    ValuePtr& found = values_[static_cast<size_t>(index)];
    if (found) return found;
    std::string name = fields_->text(value.name());
    if (value.tensor() == nullptr) invalid("the value \"{}\" is read where it is not made", name);
    try {
      return found = make_constant(fields_->tensor(*value.tensor()), name);
    } catch (const Error& error) {
      blame(fmt::format(R"(constant "{}")", name), error);
    }
  }

  const Op& find_op(const std::string& name) const {
    const bool is_custom = name.find("::") != std::string::npos;
    const Op* op = is_custom ? options_->find_custom_op(name) : find_builtin_op(name);
    if (op == nullptr) {
      unsupported("it has the unsupported op {}, which needs {}", name,
                  is_custom ? "its plugin" : "a newer Tenon");
    }
    if (op->always_lower || name == "Subgraph") invalid("the op {} cannot be in a file", name);
    return *op;
  }

  void add_node(const stored::Node& from, Graph& graph) {
    check_nodes(++node_count_);
    Node node{.op = &find_op(fields_->text(from.op())),
              .name = fields_->text(from.name()),
              .sources = fields_->text(from.sources())};
    const std::vector<int32_t> outputs = fields_->list(from.outputs());
    try {
      read_operands(from, outputs, node);
      read_parameters(from, node);
      check_form(node);
    } catch (const Error& error) {
      blame(node.describe(), error);
    }
    const std::vector<Type> stated = body_input_types(node);
    const Values made = Builder(graph, *workspace_).add(std::move(node));
    // A body's nodes were checked with the types that the file states for its inputs.
    if (body_input_types(graph.nodes.back()) != stated) {
      invalid("{}: its body is not made for these inputs", graph.nodes.back().describe());
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != omitted_operand) enter(outputs[i], made[i]);
    }
  }

  void read_operands(const stored::Node& from, const std::vector<int32_t>& outputs, Node& node) {
    for (const int32_t index : fields_->list(from.inputs())) {
      node.inputs.push_back(index == omitted_operand ? nullptr : find(index));
    }
    for (const int32_t index : outputs) {
      ValuePtr& output = node.outputs.emplace_back();
      if (index == omitted_operand) continue;
      output = std::make_shared<Value>(Value{fields_->text(claim(index).name())});
    }
  }

  void read_parameters(const stored::Node& from, Node& node) {
    if (const auto* attributes = from.attributes()) {
      for (const stored::Attribute* each : *attributes) {
        node.attributes.set(fields_->attribute(*each));
      }
    }
    if (from.expression() != nullptr) node.expression = fields_->expression(from.expression());
    if (const auto* bodies = from.bodies()) {
      for (const stored::Graph* each : *bodies) node.bodies.push_back(read_body(*each));
    }
  }

  Graph read_body(const stored::Graph& from) {
    const InBody nested(*workspace_);
    check_nesting(static_cast<size_t>(workspace_->depth), "bodies");
    const size_t outer_count = in_scope_.size();
    Graph body{.inputs = make_inputs(from)};
    add_nodes(from, body);
    for (; in_scope_.size() > outer_count; in_scope_.pop_back()) values_[in_scope_.back()].reset();
    return body;
  }

  using Type = std::pair<DType, Container>;

  /// Without the captures.
  static std::vector<Type> body_input_types(const Node& node) {
    std::vector<Type> types;
    for (const Graph& body : node.bodies) {
      for (size_t i = 0; i + node.capture_count < body.inputs.size(); ++i) {
        types.emplace_back(body.inputs[i]->dtype(), body.inputs[i]->facts.container);
      }
    }
    return types;
  }

  const flatbuffers::Vector<flatbuffers::Offset<stored::Value>>* table_;
  FieldReader* fields_;
  const ImportOptions* options_;
  Workspace* workspace_;
  Values values_;  // null where one is not in scope
  std::vector<bool> is_made_;
  std::vector<size_t> in_scope_;  // in order of making, without the constants
  size_t node_count_ = 0;
};

using StoredPorts = flatbuffers::Vector<flatbuffers::Offset<stored::Port>>;

std::vector<Port> read_ports(const StoredPorts& from, const Values& values, std::string_view kind,
                             FieldReader& fields) {
  if (from.size() != values.size()) {
    invalid("it names {} {}s but has {}", from.size(), kind, values.size());
  }
  std::vector<Port> ports;
  for (const stored::Port* each : from) {
    const Facts& facts = values[ports.size()]->facts;
    Port& port =
        ports.emplace_back(Port{fields.text(each->name()), fields.texts(each->dim_names())});
    if (facts.container != Container::tensor) invalid(R"({} "{}" is no tensor)", kind, port.name);
    if (each->declared() != nullptr) port.declared = fields.dims(each->declared());
    port.scale = each->scale();
    port.zero_point = each->zero_point();
    if (each->fed_by() != nullptr) port.fed_by = fields.text(each->fed_by());
    if (each->initial() != nullptr) port.initial = fields.tensor(*each->initial());
    if (port.initial && (!facts.ranked || port.initial->dtype() != facts.dtype ||
                         to_shape(port.initial->dims()) != facts.shape)) {
      invalid(R"(the first value of {} "{}" is of another type)", kind, port.name);
    }
    port.dim_names.resize(std::max(facts.shape.size(), port.declared ? port.declared->size() : 0));
  }
  return ports;
}

/// The user's hints replace all of the file's, since the two might not go together.
void read_inputs(const stored::Model& from, FieldReader& fields, const ImportOptions& options,
                 ImportedModel& model) {
  model.inputs = read_ports(*from.inputs(), model.graph.inputs, "input", fields);
  std::set<std::string_view> names;
  std::map<std::string, Dims> hints;
  for (const stored::Port* port : *from.inputs()) {
    const size_t index = names.size();
    const std::string& name = model.inputs[index].name;
    if (model.inputs[index].dim_names.size() != model.graph.inputs[index]->facts.shape.size()) {
      invalid(R"(input "{}" is declared with more axes than it has)", name);
    }
    if (!names.insert(name).second) invalid(R"(input "{}" is declared twice)", name);
    if (port->hint() == nullptr) continue;
    hints[name] = fields.list(port->hint());
    if (hints[name].size() > TENON_MAX_RANK) invalid(R"(input "{}" has too many axes)", name);
  }
  if (!options.hints.empty()) return apply_hints(model, options.hints);
  try {
    apply_hints(model, hints);
  } catch (const Error& error) {
    invalid("{}", error.what());
  }
}

void add_tap(const std::string& name, const GraphRebuilder& rebuilder, ImportedModel& model) {
  const ValuePtr value = rebuilder.find_named(name);
  if (!value) {
    fail(TENON_ERROR_INVALID_ARGUMENT,
         R"(it has no value "{}" to tap; if simplifying removed it, convert the original model )"
         "with that tap, or without simplifying",
         name);
  }
  if (value->facts.container != Container::tensor) {
    unsupported(R"(the value "{}" is no tensor that can be an output)", name);
  }
  model.graph.outputs.push_back(value);
  model.outputs.push_back({name, std::vector<std::string>(value->facts.shape.size())});
}

const stored::Model& verified_model(const Memory& section) {
  // A body is two tables deeper than its node's graph, and an attribute's tensor three.
  constexpr uint32_t most_bodies = Limits::highest_nesting + 1;
  const auto most_tables = static_cast<uint32_t>(section.size() / sizeof(uint32_t));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(section.data()), section.size(),
                                 2 * most_bodies + 5, most_tables);
  if (!stored::VerifyModelBuffer(verifier)) invalid("the file is damaged: its graph is malformed");
  return *stored::GetModel(section.data());
}

}  // namespace

ImportedModel read_tenon_file(std::span<const std::byte> file,
                              const std::shared_ptr<const MappedFile>& mapping,
                              const ImportOptions& options, Workspace& workspace) {
  if (mapping) mapping->prefer_huge_pages();
  // The copy is aligned, wherever the caller's bytes lie.
  const std::span<const uint8_t> buffer = locate_buffer(file, read_header(file).graph);
  const Memory section(buffer.size());
  std::memcpy(section.data(), buffer.data(), buffer.size());
  const stored::Model& from = verified_model(section);

  // Folding waits, since what a body is told of its inputs is not yet proven while it is read.
  auto fold = std::exchange(workspace.fold, nullptr);
  FieldReader fields(file, mapping, section.size());
  GraphRebuilder rebuilder(from, fields, options, workspace);
  ImportedModel model{.is_simplified = from.is_simplified(), .tenon_file = mapping};
  model.graph.inputs = rebuilder.make_inputs(*from.graph());
  read_inputs(from, fields, options, model);
  rebuilder.add_nodes(*from.graph(), model.graph);
  workspace.fold = std::move(fold);

  if (model.graph.outputs.empty()) invalid("it has no outputs");
  model.outputs = read_ports(*from.outputs(), model.graph.outputs, "output", fields);
  for (const std::string& tap : options.taps) add_tap(tap, rebuilder, model);
  for (const stored::Property* each : *from.metadata()) {
    model.metadata.emplace_back(fields.text(each->key()), fields.text(each->value()));
  }
  return model;
}

}  // namespace tenon::core
