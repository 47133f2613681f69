// MatMul and Det.
#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"

namespace tenon::core {
namespace {

/// The axes before the last two.
Shape batch_of(const Shape& shape) {
  return {shape.begin(), shape.size() > 2 ? shape.end() - 2 : shape.begin()};
}

/// A vector operand stands for a matrix of one row or column, and that axis is left out.
void matmul_shapes(RuleContext& context) {
  const Shape& a = shape_from_rank(context, 0, 1, "the first operand");
  Shape b = shape_from_rank(context, 1, 1, "the second operand");
  const bool b_is_matrix = b.size() > 1;
  if (context.attributes().flag("transpose_b") && b_is_matrix) std::swap(b.end()[-2], b.back());
  if (conflict(a.back(), b_is_matrix ? b.end()[-2] : b.back())) {
    invalid("the inner dimensions of {} and {} differ", to_string(a), to_string(b));
  }
  Shape output = context.broadcast(batch_of(a), batch_of(b));
  if (a.size() > 1) output.push_back(a.end()[-2]);
  if (b_is_matrix) output.push_back(b.back());
  context.set_shape(0, std::move(output));
}

double matmul_flops(RuleContext& context) {
  return 2 * static_cast<double>(product(context.output(0).shape).value()) *
         static_cast<double>(context.shape(0).back().value());
}

void det_shapes(RuleContext& context) {
  const Shape& input = shape_from_rank(context, 0, 2, "the input");
  if (conflict(input.end()[-2], input.back())) {
    invalid("the matrices in {} are not square", to_string(input));
  }
  context.set_shape(0, batch_of(input));
}

}  // namespace

void add_matrix_ops(Ops& ops) {
  ops.push_back({
      .name = "MatMul",
      .inputs = {2, 2},
      .defaults = {{"transpose_b", 0}},
      .other_attributes = {"round_to"},
      .types =
          [](RuleContext& context) {
            require_number(context, 0);
            context.require_same_dtype({0, 1});
          },
      .shapes = matmul_shapes,
      .flops = matmul_flops,
  });
  ops.push_back({
      .name = "Det",
      .types = [](RuleContext& context) { context.require_float(0); },
      .shapes = det_shapes,
  });
}

}  // namespace tenon::core
