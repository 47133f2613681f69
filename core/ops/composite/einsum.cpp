// Einsum: diagonals, sums, and a matrix product for each pair of operands.
#include <algorithm>

#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

/// One character an axis. The axes under an ellipsis get codes that are no letters, counted from
/// the right so that they line up as broadcasting has it.
using Labels = std::string;

struct Operand {
  Term value;
  Labels labels;
};

bool has(const Labels& labels, char label) {
  return labels.find(label) != Labels::npos;
}

/// Those of `labels` that are in `set`, or with `wanted` false, that are not.
Labels among(const Labels& labels, const Labels& set, bool wanted = true) {
  Labels result = labels;
  std::erase_if(result, [&](char label) { return has(set, label) != wanted; });
  return result;
}

Labels without(const Labels& labels, const Labels& set) {
  return among(labels, set, false);
}

Dims axes_of(const Operand& x, const Labels& labels) {
  Dims axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(x.labels.find(label)));
  return axes;
}

// ---- The equation ------------------------------------------------------------------------------

constexpr std::string_view ellipsis = "...";
constexpr const char* letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The labels of one side or operand, with `hidden` axes in place of its ellipsis.
Labels read_labels(std::string text, size_t hidden) {
  const size_t dots = text.find(ellipsis);
  if (dots != std::string::npos) text.erase(dots, ellipsis.size());
  if (const Labels others = without(text, letters); !others.empty()) {
    invalid("the equation holds '{}', which is no letter", others[0]);
  }
  for (size_t i = 1; i <= hidden && dots != std::string::npos; ++i) {
    text.insert(dots, 1, static_cast<char>(i));
  }
  return text;
}

struct Equation {
  std::vector<Operand> operands;
  Labels result;
};

Operand read_operand(const Lowering& g, size_t i, const std::string& text) {
  const std::string role = fmt::format("input {}", i);
  const Term x = g.input_like(i, 0, role);
  const size_t named = read_labels(text, 0).size();
  const size_t rank = named == text.size() ? named : std::max(x.facts().rank(), named);
  return {g.with_rank(x, rank, role), read_labels(text, rank - named)};
}

Equation read_equation(const Lowering& g) {
  const std::string text = without(g.attributes().string("equation"), " ");
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow) + ',';
  const size_t count = among(left, ",").size();
  if (count != g.node().inputs.size()) {
    invalid("the equation has {} operands but the node has {}", count, g.node().inputs.size());
  }
  Equation equation;
  Labels all;
  size_t hidden = 0;
  for (size_t i = 0, start = 0; i < count; ++i) {
    const size_t comma = left.find(',', start);
    const Operand x = read_operand(g, i, left.substr(start, comma - start));
    hidden = std::max(hidden, without(x.labels, letters).size());
    all += x.labels;
    equation.operands.push_back(x);
    start = comma + 1;
  }
  const auto uses = [](const Labels& labels, char label) { return among(labels, {label}).size(); };
  Labels once = letters;
  std::erase_if(once, [&](char label) { return uses(all, label) != 1; });
  const bool implicit = arrow == std::string::npos;
  equation.result = read_labels(implicit ? "..." + once : text.substr(arrow + 2), hidden);
  for (const char label : equation.result) {
    if (!has(all, label)) invalid("the result's label '{}' is in no operand", label);
    if (uses(equation.result, label) > 1) invalid("the result has the label '{}' twice", label);
  }
  return equation;
}

// ---- Its steps ---------------------------------------------------------------------------------

/// In a flattened square of side n, the diagonal is every (n + 1)-th element.
Operand take_diagonals(const Lowering& g, Operand x) {
  for (size_t first = 0; first < x.labels.size();) {
    const char label = x.labels[first];
    const size_t second = x.labels.find(label, first + 1);
    if (second == Labels::npos) {
      ++first;
      continue;
    }
    if (conflict(x.value.facts().shape[first], x.value.facts().shape[second])) {
      invalid("the axes labelled '{}' differ in length", label);
    }
    Dims order;
    for (size_t axis = 0; axis < x.labels.size(); ++axis) {
      if (axis != first && axis != second) order.push_back(static_cast<int64_t>(axis));
    }
    order.insert(order.end(), {static_cast<int64_t>(first), static_cast<int64_t>(second)});
    const Term moved = g.transpose(x.value, order);
    const Term side = g.dim(moved, -1);
    const Term flat = g.reshape(moved, {g.shape(moved, 0, -2), side * side});
    x.value = g.slice(flat, -1, 0, INT64_MAX, side + 1);
    x.labels = x.labels.erase(second, 1).erase(first, 1) + label;
  }
  return x;
}

Operand sum_over(const Lowering& g, const Operand& x, const Labels& labels) {
  if (labels.empty()) return x;
  const Term axes = Builder::integers(axes_of(x, labels));
  return {g.op("ReduceSum", {x.value, axes}, {{"keepdims", 0}}), without(x.labels, labels)};
}

Terms dims_of(const Lowering& g, const Operand& x, const Labels& labels) {
  Terms dims;
  for (const int64_t axis : axes_of(x, labels)) dims.push_back(g.dim(x.value, axis));
  return dims;
}

/// The operand as [batch..., rows, columns].
Term as_matrices(const Lowering& g, const Operand& x, const Labels& batch, const Labels& rows,
                 const Labels& columns) {
  const Term ordered = g.transpose(x.value, axes_of(x, batch + rows + columns));
  if (rows.size() == 1 && columns.size() == 1) return ordered;
  Terms shape = dims_of(g, x, batch);
  for (const Labels& merged : {rows, columns}) {
    Term size = 1;
    for (const Term& dim : dims_of(g, x, merged)) size = size * dim;
    shape.push_back(size);
  }
  return g.reshape(ordered, shape);
}

/// The labels over which a pair is summed in a matrix product. One that is broadcast is not among
/// them: each operand is summed over that by itself.
Labels inner_labels(const Operand& a, const Operand& b, const Labels& needed) {
  Labels inner;
  for (const char label : among(a.labels, b.labels)) {
    const Dim left = known_dim(a.value, axes_of(a, {label})[0]);
    const Dim right = known_dim(b.value, axes_of(b, {label})[0]);
    if (left == 1 || right == 1) continue;
    if (conflict(left, right)) {
      invalid("axes that share a label have the lengths {} and {}", left.value(), right.value());
    }
    if (!has(needed, label)) inner += label;
  }
  return inner;
}

/// Multiplies two operands and sums over all labels but those that are `needed` later.
Operand contract(const Lowering& g, Operand a, Operand b, const Labels& needed) {
  const Labels inner = inner_labels(a, b, needed);
  a = sum_over(g, a, without(a.labels, needed + inner));
  b = sum_over(g, b, without(b.labels, needed + inner));
  const Labels batch = without(among(a.labels, b.labels), inner);
  const Labels rows = without(a.labels, b.labels);
  const Labels columns = without(b.labels, a.labels);

  const bool transposed = !inner.empty() && has(inner, b.labels.back());
  const Term left = as_matrices(g, a, batch, rows, inner);
  const Term right = transposed ? as_matrices(g, b, batch, columns, inner)
                                : as_matrices(g, b, batch, inner, columns);
  Term y = inner.empty() ? g.compute(left * right) : g.matmul(left, right, transposed);
  if (rows.size() != 1 || columns.size() != 1) {
    y = g.reshape(y,
                  {g.shape(y, 0, -2), g.list(dims_of(g, a, rows)), g.list(dims_of(g, b, columns))});
  }
  return {y, batch + rows + columns};
}

Terms lower_einsum(const Lowering& g) {
  require_domain(g.input(0).dtype(), Domain::numbers, "input 0");
  const auto [operands, result] = read_equation(g);
  // After each operand: the labels of the result and of the later operands.
  std::vector<Labels> needed(operands.size(), result);
  for (size_t i = operands.size() - 1; i > 0; --i) {
    needed[i - 1] = needed[i] + without(operands[i].labels, needed[i]);
  }
  Operand y = take_diagonals(g, operands[0]);
  for (size_t i = 1; i < operands.size(); ++i) {
    y = contract(g, y, take_diagonals(g, operands[i]), needed[i]);
  }
  y = sum_over(g, y, without(y.labels, result));
  return {g.transpose(y.value, axes_of(y, result))};
}

}  // namespace

void add_einsum_ops(Ops& ops) {
  ops.push_back({.name = "Einsum",
                 .inputs = {1, Arity::many},
                 .other_attributes = {"equation"},
                 .lower = lowering(lower_einsum)});
}

}  // namespace tenon::core
