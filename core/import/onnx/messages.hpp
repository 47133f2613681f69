// The parts of ONNX's messages that the importer uses, as views of the file's bytes.
#pragma once

#include <tenon/plugin.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace tenon::core::onnx {

using Names = std::vector<std::string_view>;
/// Versions by domain. Here and in nodes, the standard domain is always "".
using Opsets = std::map<std::string_view, int64_t>;

/// A TensorProto or SparseTensorProto, which is decoded only if something reads it.
struct TensorProto {
  std::string_view message;
  bool sparse = false;
};

struct DimensionProto {
  int64_t value = TENON_UNKNOWN;
  std::string_view name;
};

struct TypeProto {
  /// From the outside in: "optional", "sequence", "map", "sparse tensor". None for a tensor.
  Names containers;
  int64_t element_type = 0;
  std::optional<std::vector<DimensionProto>> shape;
};

struct ValueInfoProto {
  std::string_view name;
  TypeProto type;
};

struct NodeProto;

struct GraphProto {
  std::string_view name;
  std::string_view description;
  std::vector<NodeProto> nodes;
  std::vector<std::pair<std::string_view, TensorProto>> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct AttributeProto {
  /// A single number or string is a list of one.
  enum class Kind : uint8_t { other, integers, reals, strings, tensor, graph, type };

  std::string_view name;
  /// In a function: the caller's attribute that this one stands for.
  std::string_view reference;
  Kind kind = Kind::other;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  Names strings;
  TensorProto tensor;
  GraphProto graph;
  TypeProto type;
};

struct NodeProto {
  std::string_view name;
  std::string_view domain;
  std::string_view op;
  std::string_view overload;
  Names inputs;  // "" where one is omitted
  Names outputs;
  std::vector<AttributeProto> attributes;
};

struct FunctionProto {
  Names inputs;
  Names outputs;
  Names attribute_names;  // those without a default
  std::vector<AttributeProto> defaults;
  std::vector<NodeProto> nodes;
  Opsets opsets;
};

struct FunctionKey {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;

  auto operator<=>(const FunctionKey&) const = default;
};

using StringPair = std::pair<std::string_view, std::string_view>;

struct ModelProto {
  std::string_view producer;
  std::string_view domain;
  std::optional<int64_t> version;
  std::string_view description;
  GraphProto graph;
  Opsets opsets;
  std::map<FunctionKey, FunctionProto> functions;
  std::vector<StringPair> metadata;
};

/// A node that has no name is called after its first output.
std::string_view local_name(const NodeProto& node);

ModelProto parse_model(std::string_view message);
/// A StringStringEntryProto.
StringPair parse_entry(std::string_view message);

}  // namespace tenon::core::onnx
