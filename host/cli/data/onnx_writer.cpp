// Writes ONNX's messages with protozero. Each enum gives the numbers of a message's fields.
#include "cli/data/onnx_writer.hpp"

#include <fmt/core.h>
#include <protozero/pbf_builder.hpp>

#include <algorithm>

namespace tenon::cli {
namespace {

using Tag = protozero::pbf_tag_type;
template <class Fields>
using Message = protozero::pbf_builder<Fields>;

enum class ModelField : Tag { ir_version = 1, producer = 2, graph = 7, opset = 8 };
enum class OpsetField : Tag { domain = 1, version = 2 };
enum class GraphField : Tag { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
enum class NodeField : Tag { input = 1, output = 2, op = 4, attribute = 5, domain = 7 };
enum class TensorField : Tag { dims = 1, dtype = 2, name = 8, raw_data = 9 };
enum class PortField : Tag { name = 1, type = 2 };
enum class TypeField : Tag { tensor = 1 };
enum class TensorTypeField : Tag { dtype = 1, shape = 2 };
enum class ShapeField : Tag { dim = 1 };
enum class DimField : Tag { value = 1, name = 2 };
/// An attribute's type has the number of the field that holds its value, less one.
enum class AttributeField : Tag {
  name = 1,
  real = 2,
  integer = 3,
  string = 4,
  integers = 8,
  strings = 9,
  type = 20
};

std::string shape_message(const std::string& port, Dims dims) {
  std::string bytes;
  Message<ShapeField> shape(bytes);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Message<DimField> dim(shape, ShapeField::dim);
    if (dims[axis] < 0) {
      dim.add_string(DimField::name, fmt::format("{}_{}", port, axis));
    } else {
      dim.add_int64(DimField::value, dims[axis]);
    }
  }
  return bytes;
}

void write_port(std::string& bytes, GraphField side, const std::string& name, tenon_dtype dtype,
                std::optional<Dims> dims) {
  Message<GraphField> graph(bytes);
  Message<PortField> port(graph, side);
  port.add_string(PortField::name, name);
  Message<TypeField> type(port, PortField::type);
  Message<TensorTypeField> tensor(type, TypeField::tensor);
  tensor.add_int32(TensorTypeField::dtype, dtype);
  if (dims) tensor.add_message(TensorTypeField::shape, shape_message(name, *dims));
}

/// Each call writes a value and returns its field.
struct AttributeValueWriter {
  AttributeField operator()(int64_t value) const {
    message.add_int64(AttributeField::integer, value);
    return AttributeField::integer;
  }

  AttributeField operator()(float value) const {
    message.add_float(AttributeField::real, value);
    return AttributeField::real;
  }

  AttributeField operator()(const std::string& value) const {
    message.add_string(AttributeField::string, value);
    return AttributeField::string;
  }

  AttributeField operator()(const std::vector<int64_t>& values) const {
    for (const int64_t value : values) message.add_int64(AttributeField::integers, value);
    return AttributeField::integers;
  }

  AttributeField operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) message.add_string(AttributeField::strings, value);
    return AttributeField::strings;
  }

  Message<AttributeField>& message;
};

void write_opset(Message<ModelField>& model, const std::string& domain, int64_t version) {
  Message<OpsetField> opset(model, ModelField::opset);
  opset.add_string(OpsetField::domain, domain);
  opset.add_int64(OpsetField::version, version);
}

}  // namespace

std::string onnx_tensor(const Array& array, std::string_view name) {
  std::string bytes;
  Message<TensorField> tensor(bytes);
  for (const int64_t dim : array.dims()) tensor.add_int64(TensorField::dims, dim);
  tensor.add_int32(TensorField::dtype, array.dtype());
  if (!name.empty()) tensor.add_string(TensorField::name, name.data(), name.size());
  if (array.bytes().empty()) return bytes;
  tensor.add_bytes(TensorField::raw_data, reinterpret_cast<const char*>(array.bytes().data()),
                   array.bytes().size());
  return bytes;
}

void OnnxWriter::add_input(const std::string& name, tenon_dtype dtype, Dims dims) {
  write_port(graph_, GraphField::input, name, dtype, dims);
}

void OnnxWriter::add_output(const std::string& name, tenon_dtype dtype) {
  write_port(graph_, GraphField::output, name, dtype, std::nullopt);
}

void OnnxWriter::add_constant(const std::string& name, const Array& array) {
  Message<GraphField>(graph_).add_message(GraphField::initializer, onnx_tensor(array, name));
}

void OnnxWriter::add_node(std::string_view op, std::span<const std::string> inputs,
                          std::span<const std::string> outputs, const OnnxAttributes& attributes) {
  Message<GraphField> graph(graph_);
  Message<NodeField> node(graph, GraphField::node);
  for (const std::string& input : inputs) node.add_string(NodeField::input, input);
  for (const std::string& output : outputs) node.add_string(NodeField::output, output);
  if (const size_t colons = op.rfind("::"); colons != op.npos) {
    const std::string domain(op.substr(0, colons));
    node.add_string(NodeField::domain, domain);
    if (std::ranges::count(domains_, domain) == 0) domains_.push_back(domain);
    op.remove_prefix(colons + 2);
  }
  node.add_string(NodeField::op, op.data(), op.size());
  for (const auto& [name, value] : attributes) {
    Message<AttributeField> attribute(node, NodeField::attribute);
    attribute.add_string(AttributeField::name, name);
    const AttributeField field = std::visit(AttributeValueWriter{attribute}, value);
    attribute.add_int32(AttributeField::type, static_cast<int32_t>(field) - 1);
  }
}

std::string OnnxWriter::model() const {
  std::string graph = graph_;
  Message<GraphField>(graph).add_string(GraphField::name, "main");
  std::string bytes;
  Message<ModelField> model(bytes);
  model.add_int64(ModelField::ir_version, 11);
  model.add_string(ModelField::producer, "tenon");
  model.add_message(ModelField::graph, graph);
  write_opset(model, "", opset_);
  for (const std::string& domain : domains_) write_opset(model, domain, 1);
  return bytes;
}

}  // namespace tenon::cli
