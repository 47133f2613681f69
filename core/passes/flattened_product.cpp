// Drops the reshapes to a matrix and back around a Gemm or a MatMul, so that what follows the
// product can become its epilogue.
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
  const ValuePtr rows = flattening->inputs[0];
  Shape shape = rows->facts.shape;
  if (shape.empty() || shape.back() != found->inputs[0]->facts.shape.back()) return std::nullopt;
  shape.back() = node.inputs[0]->facts.shape.back();
  if (shape != node.outputs[0]->facts.shape) return std::nullopt;

  const Node product = *found;
  const bool transposes = product.attributes.flag(product.is("Gemm") ? "transB" : "transpose_b");
  rewriter.set_origin(product.name, product.sources);
  const ValuePtr result =
      rewriter.add("MatMul", {rows, product.inputs[1]}, {{"transpose_b", transposes}});
  return Values{product.input(2) ? rewriter.add("Add", {result, product.inputs[2]}) : result};
}

}  // namespace tenon::core
