// Parses ONNX's messages. The numbers of the fields are those of onnx.proto.
#include "core/import/onnx/messages.hpp"

#include <cstring>
#include <utility>

#include "core/error.hpp"
#include "core/import/onnx/fields.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core::onnx {
namespace {

using Kind = AttributeProto::Kind;

GraphProto parse_graph(std::string_view message, size_t depth);

/// Empty if the field is absent.
std::string_view find_bytes(std::string_view message, uint32_t number) {
  std::string_view found;
  for (Fields field(message); field.next();) {
    if (field.number() == number) found = field.bytes();
  }
  return found;
}

std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

void parse_opset(std::string_view message, Opsets& opsets) {
  enum : uint8_t { domain = 1, version = 2 };
  int64_t& entry = opsets[canonical_domain(find_bytes(message, domain))];
  for (Fields field(message); field.next();) {
    if (field.number() == version) entry = field.integer();
  }
}

std::vector<DimensionProto> parse_shape(std::string_view message) {
  enum : uint8_t { dim = 1, dim_value = 1, dim_param = 2 };
  std::vector<DimensionProto> shape;
  for (Fields outer(message); outer.next();) {
    if (outer.number() != dim) continue;
    DimensionProto& dimension = shape.emplace_back();
    for (Fields field(outer.bytes()); field.next();) {
      if (field.number() == dim_value) dimension.value = field.integer();
      if (field.number() == dim_param) dimension.name = field.bytes();
    }
  }
  return shape;
}

void parse_tensor_type(std::string_view message, TypeProto& type) {
  enum : uint8_t { elem_type = 1, shape = 2 };
  for (Fields field(message); field.next();) {
    if (field.number() == elem_type) type.element_type = field.integer();
    if (field.number() == shape) type.shape = parse_shape(field.bytes());
  }
}

TypeProto parse_type(std::string_view message) {
  enum : uint8_t { tensor = 1, sequence = 4, map = 5, sparse_tensor = 8, optional = 9 };
  constexpr uint32_t elem_type = 1;
  TypeProto type;
  while (!message.empty()) {
    check_nesting(type.containers.size(), "types");
    for (Fields field(std::exchange(message, {})); field.next();) {
      const uint32_t number = field.number();
      if (number == tensor) parse_tensor_type(field.bytes(), type);
      if (number == map) type.containers.emplace_back("map");
      if (number == sparse_tensor) type.containers.emplace_back("sparse tensor");
      if (number == sequence || number == optional) {
        type.containers.emplace_back(number == sequence ? "sequence" : "optional");
        message = find_bytes(field.bytes(), elem_type);
      }
    }
  }
  return type;
}

ValueInfoProto parse_value_info(std::string_view message) {
  enum : uint8_t { name = 1, type = 2 };
  return {find_bytes(message, name), parse_type(find_bytes(message, type))};
}

void append_floats(std::string_view bytes, std::vector<double>& reals) {
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    float number = 0;
    std::memcpy(&number, bytes.data() + offset, sizeof(float));
    reals.push_back(number);
  }
}

/// The declared type is all that tells the kind of an empty list, or of a zero that a proto3 writer
/// left out.
void apply_declared_type(int64_t declared, AttributeProto& attribute) {
  enum : uint8_t { real = 1, integer = 2, string = 3, reals = 6, integers = 7, strings = 8 };
  if (declared == real || declared == reals) attribute.kind = Kind::reals;
  if (declared == integer || declared == integers) attribute.kind = Kind::integers;
  if (declared == string || declared == strings) attribute.kind = Kind::strings;
  if (declared == real) attribute.reals.resize(1);
  if (declared == integer) attribute.integers.resize(1);
  if (declared == string) attribute.strings.resize(1);
}

AttributeProto parse_attribute(std::string_view message, size_t depth) {
  enum : uint8_t { name = 1, f, i, s, t, g, floats, ints, strings };
  enum : uint8_t { tp = 14, type = 20, ref_attr_name = 21, sparse_tensor = 22 };
  AttributeProto attribute;
  int64_t declared = 0;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == name) attribute.name = field.bytes();
    if (number == ref_attr_name) attribute.reference = field.bytes();
    if (number == type) declared = field.integer();
    if (number == f || number == floats) {
      attribute.kind = Kind::reals;
      append_floats(field.fixed(sizeof(float)), attribute.reals);
    } else if (number == i || number == ints) {
      attribute.kind = Kind::integers;
      field.append_integers(attribute.integers);
    } else if (number == s || number == strings) {
      attribute.kind = Kind::strings;
      attribute.strings.push_back(field.bytes());
    } else if (number == t || number == sparse_tensor) {
      attribute.kind = Kind::tensor;
      attribute.tensor = {field.bytes(), number == sparse_tensor};
    } else if (number == g) {
      attribute.kind = Kind::graph;
      attribute.graph = parse_graph(field.bytes(), depth + 1);
    } else if (number == tp) {
      attribute.kind = Kind::type;
      attribute.type = parse_type(field.bytes());
    }
  }
  apply_declared_type(declared, attribute);
  return attribute;
}

void append_node(std::string_view message, size_t depth, std::vector<NodeProto>& nodes) {
  enum : uint8_t { input = 1, output, name, op_type, attribute, domain = 7, overload };
  check_nodes(nodes.size() + 1);
  NodeProto& node = nodes.emplace_back();
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == input) node.inputs.push_back(field.bytes());
    if (number == output) node.outputs.push_back(field.bytes());
    if (number == name) node.name = field.bytes();
    if (number == op_type) node.op = field.bytes();
    if (number == attribute) node.attributes.push_back(parse_attribute(field.bytes(), depth));
    if (number == domain) node.domain = canonical_domain(field.bytes());
    if (number == overload) node.overload = field.bytes();
  }
}

std::pair<std::string_view, TensorProto> parse_initializer(std::string_view message, bool sparse) {
  enum : uint8_t { sparse_values = 1, name = 8 };
  const std::string_view named = sparse ? find_bytes(message, sparse_values) : message;
  return {find_bytes(named, name), {message, sparse}};
}

GraphProto parse_graph(std::string_view message, size_t depth) {
  enum : uint8_t {
    node = 1,
    name,
    initializer = 5,
    doc_string = 10,
    input,
    output,
    sparse_initializer = 15
  };
  check_nesting(depth, "bodies");
  GraphProto graph;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == name) graph.name = field.bytes();
    if (number == doc_string) graph.description = field.bytes();
    if (number == node) append_node(field.bytes(), depth, graph.nodes);
    if (number == input) graph.inputs.push_back(parse_value_info(field.bytes()));
    if (number == output) graph.outputs.push_back(parse_value_info(field.bytes()));
    if (number == initializer || number == sparse_initializer) {
      graph.initializers.push_back(parse_initializer(field.bytes(), number == sparse_initializer));
    }
  }
  return graph;
}

std::pair<FunctionKey, FunctionProto> parse_function(std::string_view message) {
  enum : uint8_t { name = 1, input = 4, output, attribute, node };
  enum : uint8_t { opset_import = 9, domain, attribute_proto, overload = 13 };
  FunctionKey key;
  FunctionProto function;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == name) key.name = field.bytes();
    if (number == domain) key.domain = canonical_domain(field.bytes());
    if (number == overload) key.overload = field.bytes();
    if (number == input) function.inputs.push_back(field.bytes());
    if (number == output) function.outputs.push_back(field.bytes());
    if (number == attribute) function.attribute_names.push_back(field.bytes());
    if (number == attribute_proto) function.defaults.push_back(parse_attribute(field.bytes(), 0));
    if (number == node) append_node(field.bytes(), 0, function.nodes);
    if (number == opset_import) parse_opset(field.bytes(), function.opsets);
  }
  return {key, std::move(function)};
}

}  // namespace

std::string_view local_name(const NodeProto& node) {
  if (!node.name.empty()) return node.name;
  for (const std::string_view output : node.outputs) {
    if (!output.empty()) return output;
  }
  return node.op;
}

StringPair parse_entry(std::string_view message) {
  enum : uint8_t { key = 1, value = 2 };
  return {find_bytes(message, key), find_bytes(message, value)};
}

ModelProto parse_model(std::string_view message) {
  enum : uint8_t {
    ir_version = 1,
    producer_name,
    domain = 4,
    model_version,
    doc_string,
    graph,
    opset_import,
    metadata_props = 14,
    functions = 25
  };
  ModelProto model;
  std::optional<std::string_view> main_graph;
  int64_t version = 0;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == ir_version) version = field.integer();
    if (number == producer_name) model.producer = field.bytes();
    if (number == domain) model.domain = field.bytes();
    if (number == model_version) model.version = field.integer();
    if (number == doc_string) model.description = field.bytes();
    if (number == graph) main_graph = field.bytes();
    if (number == opset_import) parse_opset(field.bytes(), model.opsets);
    if (number == metadata_props) model.metadata.push_back(parse_entry(field.bytes()));
    if (number == functions) model.functions.insert(parse_function(field.bytes()));
  }
  if (!main_graph) invalid("it is truncated, or is not an ONNX model: it holds no graph");
  // Opsets came with version 3 of the format.
  if (version == 1 || version == 2) model.opsets.emplace("", 1);
  if (model.opsets.empty()) invalid("it is truncated or incomplete: it imports no opset");
  model.graph = parse_graph(*main_graph, 0);
  return model;
}

}  // namespace tenon::core::onnx
