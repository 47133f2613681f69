// Gemm: alpha * A * B + beta * C, with either factor transposed.
#include <cmath>

#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

void gemm_types(RuleContext& context) {
  require_domain(context.dtype(0), Domain::numbers, "A");
  context.require_same_dtype({0, 1, 2});
}

/// The rows and columns of a factor, once it is transposed.
std::pair<Dim, Dim> matrix(const RuleContext& context, size_t i) {
  if (!context.input(i).ranked) return {Dim::unknown(), Dim::unknown()};
  const Shape& shape = context.shape(i, 2, i == 0 ? "A" : "B");
  const bool transposed = context.attributes().flag(i == 0 ? "transA" : "transB");
  return transposed ? std::pair(shape[1], shape[0]) : std::pair(shape[0], shape[1]);
}

void gemm_shapes(RuleContext& context) {
  const auto [m, columns] = matrix(context, 0);
  const auto [rows, n] = matrix(context, 1);
  if (conflict(columns, rows)) {
    invalid("A has {} columns but B has {} rows", columns.value(), rows.value());
  }
  if (context.has_input(2)) require_broadcasts_to(context.shape(2), {m, n}, "C");
  context.set_shape(0, {m, n});
}

double gemm_flops(RuleContext& context) {
  return 2 * static_cast<double>(product(context.shape(0)).value()) *
         static_cast<double>(matrix(context, 1).second.value());
}

Terms lower_gemm(const Lowering& g) {
  const Term a = g.with_rank(g.input(0), 2, "A");
  const Term b = g.with_rank(g.input(1), 2, "B");
  const double alpha = g.attributes().real("alpha");
  const double beta = g.attributes().real("beta");
  const bool whole = alpha == std::trunc(alpha) && beta == std::trunc(beta);
  const DType dtype = sdk::is_float(a.dtype()) || whole ? a.dtype() : TENON_FLOAT64;

  const Term left = g.attributes().flag("transA") ? g.transpose(a, {1, 0}) : a;
  Attributes attributes = {{"transpose_b", g.attributes().flag("transB")}};
  if (const Attribute* rounding = g.attributes().find("round_to")) attributes.set(*rounding);
  Term y = scaled(cast(g.op("MatMul", {left, b}, attributes), dtype), alpha);
  if (g.input(2).present() && beta != 0) {
    y = g.op("Add", {y, scaled(cast(g.input(2), dtype), beta)});
  }
  return {cast(y, a.dtype())};
}

}  // namespace

void add_gemm_ops(Ops& ops) {
  ops.push_back({.name = "Gemm",
                 .inputs = {2, 3},
                 .defaults = {{"alpha", 1.0}, {"beta", 1.0}, {"transA", 0}, {"transB", 0}},
                 .other_attributes = {"round_to"},
                 .takes_unranked = true,
                 .types = gemm_types,
                 .shapes = gemm_shapes,
                 .lower = lowering(lower_gemm),
                 .flops = gemm_flops});
}

}  // namespace tenon::core
