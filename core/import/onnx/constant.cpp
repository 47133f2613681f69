// Converts Constant, which becomes a value and no node.
#include "core/error.hpp"
#include "core/import/onnx/conversions.hpp"

namespace tenon::core::onnx {
namespace {

TensorPtr constant_of(const Attributes& attributes, std::string_view name) {
  if (name == "value" || name == "sparse_value") return attributes.tensor(name);
  if (name == "value_int") return Builder::integer(attributes.integer(name))->constant();
  if (name == "value_ints") return Builder::integers(attributes.integers(name))->constant();
  if (name == "value_float") {
    return Builder::scalar(TENON_FLOAT32, attributes.real(name))->constant();
  }
  if (name == "value_floats") {
    const std::vector<double>& reals = attributes.reals(name);
    return Tensor::of_reals(TENON_FLOAT32, {std::ssize(reals)}, reals);
  }
  if (name.starts_with("value_string")) unsupported("the type string is not supported");
  unsupported(R"(attribute "{}" is not understood)", name);
}

}  // namespace

Values convert_constant(Call& call) {
  const Attributes& attributes = call.attributes;
  if (attributes.end() - attributes.begin() != 1) invalid("it must have exactly one attribute");
  return {make_constant(constant_of(attributes, attributes.begin()->name))};
}

}  // namespace tenon::core::onnx
