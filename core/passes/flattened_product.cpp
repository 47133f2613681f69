// Drops the reshapes to a matrix and back around a Gemm or a MatMul, so that what follows the
// product can become its epilogue.
#include <algorithm>

#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// A matrix times a matrix, plus at most one row for all rows.
bool treats_rows_alike(const Node& product) {
  const auto is_matrix = [](const ValuePtr& value) { return value->facts.shape.size() == 2; };
  if (!product.is("Gemm") && !product.is("MatMul")) return false;
  if (!is_matrix(product.inputs[0]) || !is_matrix(product.inputs[1])) return false;
  if (product.is("MatMul")) return true;
  const Attributes& attributes = product.attributes;
  if (attributes.flag("transA") || attributes.real("alpha") != 1) return false;
  const ValuePtr bias = product.input(2);
  return !bias || (attributes.real("beta") == 1 &&
                   bias->facts.shape == Shape{product.outputs[0]->facts.shape.back()});
}

/// The value in a shape that differs from its own, if at all, by merging its last axes; else null.
ValuePtr as_rows(Rewriter& rewriter, const ValuePtr& value, const Shape& shape) {
  const Shape& own = value->facts.shape;
  if (own == shape) return value;
  if (own.size() < shape.size() || !shape.back().known() || shape.back() == 0 ||
      !std::equal(shape.begin(), shape.end() - 1, own.begin()) ||
      product(own, shape.size() - 1) != shape.back()) {
    return nullptr;
  }
  Dims request(shape.size(), 0);  // a 0 copies the dimension
  request.back() = shape.back().value();
  return rewriter.add("Reshape", {value, Builder::integers(request)});
}

}  // namespace

Replacement unflatten_product(Rewriter& rewriter, Node& node) {
  if (!node.is("Reshape") || rewriter.use_count(node.inputs[0]) != 1) return std::nullopt;
  const Node* found = rewriter.producer(node.inputs[0]);
  if (found == nullptr || !node.inputs[0]->facts.ranked || !treats_rows_alike(*found)) {
    return std::nullopt;
  }
  const Node* flattening = rewriter.producer(found->inputs[0]);
  if (flattening == nullptr || !(flattening->is("Reshape") || flattening->is("Flatten"))) {
    return std::nullopt;
  }
  const Shape& result_shape = node.outputs[0]->facts.shape;
  if (result_shape.empty() || result_shape.back() != node.inputs[0]->facts.shape.back()) {
    return std::nullopt;
  }
  const Node product = *found;
  Shape shape = result_shape;
  shape.back() = product.inputs[0]->facts.shape.back();
  const ValuePtr rows = as_rows(rewriter, ValuePtr(flattening->inputs[0]), shape);
  if (!rows) return std::nullopt;

  const bool transposes = product.attributes.flag(product.is("Gemm") ? "transB" : "transpose_b");
  rewriter.set_origin(product.name, product.sources);
  const ValuePtr result =
      rewriter.add("MatMul", {rows, product.inputs[1]}, {{"transpose_b", transposes}});
  return Values{product.input(2) ? rewriter.add("Add", {result, product.inputs[2]}) : result};
}

}  // namespace tenon::core
