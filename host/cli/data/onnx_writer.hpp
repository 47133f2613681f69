// Writes ONNX tensors and small ONNX models.
#pragma once

#include <variant>

#include "cli/data/array.hpp"

namespace tenon::cli {

/// A serialised TensorProto.
std::string onnx_tensor(const Array& array, std::string_view name = "");

struct OnnxAttribute {
  std::string name;
  std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<std::string>> value;
};

using OnnxAttributes = std::vector<OnnxAttribute>;

class OnnxWriter {
 public:
  /// A negative dimension is symbolic.
  void add_input(const std::string& name, tenon_dtype dtype, Dims dims);
  void add_constant(const std::string& name, const Array& array);
  /// `op` is "Name" or "domain::Name". An omitted operand is "".
  void add_node(std::string_view op, std::span<const std::string> inputs,
                std::span<const std::string> outputs, const OnnxAttributes& attributes);
  void add_output(const std::string& name, tenon_dtype dtype);
  /// Raises the version of the standard ops.
  void require_opset(int64_t opset) { opset_ = std::max(opset_, opset); }

  /// A serialised ModelProto.
  std::string model() const;

 private:
  std::string graph_;
  std::vector<std::string> domains_;
  int64_t opset_ = 23;
};

}  // namespace tenon::cli
