// ONNX's schema in brief, and protobuf's encoding of it.
#include "onnx_tree.hpp"

#include <algorithm>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "fuzz/targets.hpp"

namespace tenon::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

struct Definition {
  Field::Kind kind() const {
    if (type == "int") return Field::Kind::integer;
    if (type == "float") return Field::Kind::real;
    if (type == "string") return Field::Kind::text;
    return type == "bytes" ? Field::Kind::bytes : Field::Kind::table;
  }

  uint32_t number;
  std::string name;
  std::string type;
  bool is_repeated = false;
};

constexpr bool repeated = true;

// clang-format off
const std::map<std::string, std::vector<Definition>> messages = {
    {"Model", {{1, "ir_version", "int"}, {2, "producer", "string"}, {7, "graph", "Graph"},
               {8, "opsets", "Opset", repeated}, {25, "functions", "Function", repeated},
               {feed_field, "feeds", "Tensor", repeated}}},
    {"Opset", {{1, "domain", "string"}, {2, "version", "int"}}},
    {"Function", {{1, "op", "string"}, {4, "operands", "string", repeated},
                  {5, "results", "string", repeated}, {6, "keys", "string", repeated},
                  {7, "nodes", "Node", repeated}, {9, "opsets", "Opset", repeated},
                  {10, "domain", "string"}, {11, "attributes", "Attribute", repeated}}},
    {"Graph", {{1, "nodes", "Node", repeated}, {5, "initializers", "Tensor", repeated},
               {11, "inputs", "Port", repeated}, {12, "outputs", "Port", repeated},
               {15, "sparse", "Sparse", repeated}}},
    {"Node", {{1, "operands", "string", repeated}, {2, "results", "string", repeated},
              {4, "op", "string"}, {5, "attributes", "Attribute", repeated},
              {7, "domain", "string"}}},
    {"Attribute", {{1, "key", "string"}, {2, "f", "float"}, {3, "i", "int"}, {4, "s", "string"},
                   {5, "t", "Tensor"}, {6, "g", "Graph"}, {7, "floats", "float", repeated},
                   {8, "ints", "int", repeated}, {9, "strings", "string", repeated},
                   {14, "type", "Type"}, {21, "reference", "string"}, {22, "sparse", "Sparse"}}},
    {"Tensor", {{1, "dims", "int", repeated}, {2, "dtype", "int"}, {4, "float_data", "bytes"},
                {5, "int32_data", "bytes"}, {7, "int64_data", "bytes"}, {8, "name", "string"},
                {9, "raw", "bytes"}, {10, "double_data", "bytes"}}},
    {"Sparse", {{1, "values", "Tensor"}, {2, "indices", "Tensor"}, {3, "dims", "int", repeated}}},
    {"Port", {{1, "name", "string"}, {2, "type", "Type"}}},
    {"Type", {{1, "tensor", "TensorType"}, {4, "sequence", "Holder"}, {9, "optional", "Holder"}}},
    {"Holder", {{1, "type", "Type"}}},
    {"TensorType", {{1, "dtype", "int"}, {2, "shape", "Shape"}}},
    {"Shape", {{1, "axes", "Axis", repeated}}},
    {"Axis", {{1, "size", "int"}, {2, "symbol", "string"}}},
};
// clang-format on

Wire wire_of(Field::Kind kind) {
  if (kind == Field::Kind::integer) return Wire::varint;
  return kind == Field::Kind::real ? Wire::fixed32 : Wire::length_delimited;
}

Field parse_message(protozero::pbf_reader reader, const std::string& name,
                    const std::string& type) {
  Field table = onnx_table(name, type);
  const std::vector<Definition>& definitions = messages.at(type);
  while (reader.next()) {
    const auto found = std::ranges::find(definitions, reader.tag(), &Definition::number);
    if (found == definitions.end() || wire_of(found->kind()) != reader.wire_type()) {
      reader.skip();
      continue;
    }
    Field field{found->name, found->kind()};
    switch (field.kind) {
      case Field::Kind::integer:
        field.integer = reader.get_int64();
        break;
      case Field::Kind::real:
        field.real = reader.get_float();
        break;
      case Field::Kind::table:
        field = parse_message(reader.get_message(), found->name, found->type);
        break;
      default:
        field.text = reader.get_string();
    }
    (found->is_repeated ? *table.items(found->name) : table.fields).push_back(std::move(field));
  }
  return table;
}

void write_field(protozero::pbf_writer& writer, const Definition& definition, const Field& field) {
  if (field.kind == Field::Kind::list) {
    for (const Field& item : field.fields) write_field(writer, definition, item);
  } else if (field.kind != definition.kind()) {
    return;
  } else if (field.kind == Field::Kind::integer) {
    writer.add_int64(definition.number, field.integer);
  } else if (field.kind == Field::Kind::real) {
    writer.add_float(definition.number, static_cast<float>(field.real));
  } else {
    const bool is_table = field.kind == Field::Kind::table;
    writer.add_string(definition.number, is_table ? write_onnx(field) : field.text);
  }
}

}  // namespace

Field onnx_table(std::string name, std::string type, std::vector<Field> fields) {
  Field table{std::move(name), Field::Kind::table, std::move(type), 0, 0, std::move(fields)};
  for (const Definition& definition : messages.at(table.text)) {
    if (!definition.is_repeated || table.find(definition.name) != nullptr) continue;
    table.fields.push_back({definition.name, Field::Kind::list});
  }
  return table;
}

std::optional<Field> parse_onnx(std::string_view file) {
  try {
    return parse_message({file.data(), file.size()}, "model", "Model");
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

std::string write_onnx(const Field& model) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Definition& definition : messages.at(model.text)) {
    for (const Field& field : model.fields) {
      if (field.name == definition.name) write_field(writer, definition, field);
    }
  }
  return bytes;
}

}  // namespace tenon::fuzz
