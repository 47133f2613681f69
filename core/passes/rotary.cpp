// Recognises RotaryEmbedding as most models spell it, where x is [low, high] along its last axis:
//
//   x * cosines + [-high, low] * sines
//
// Those tables are as wide as x, and hold each angle twice.
#include <algorithm>

#include "core/ops/op.hpp"
#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"
#include "core/passes/transposes.hpp"

namespace tenon::core {
namespace {

bool is_last_axis(int64_t axis, const ValuePtr& value) {
  return axis == -1 || axis == std::ssize(value->facts.shape) - 1;
}

Dim width_of(const ValuePtr& value) {
  return value->facts.shape.empty() ? Dim::unknown() : value->facts.shape.back();
}

/// The value of which this is the low half (0) or the high half (1); else null.
ValuePtr whole_of(Rewriter& rewriter, const ValuePtr& part, size_t half) {
  const Node* node = rewriter.producer(part);
  const Dim width = width_of(part);
  if (node == nullptr || !node->input(0) || !width.known() ||
      width_of(node->inputs[0]) != width * 2) {
    return nullptr;
  }
  if (node->is("Split")) {
    return node->outputs.size() == 2 && node->outputs[half] == part ? node->inputs[0] : nullptr;
  }
  // Only the last axis is cut, so a step of 1 and the width leave one range for each start.
  const bool is_half = node->is("Slice") &&
                       constant_integers(node->input(1)) == Dims{half == 0 ? 0 : width.value()} &&
                       (!node->input(4) || constant_integers(node->input(4)) == Dims{1});
  return is_half ? node->inputs[0] : nullptr;
}

/// x, if the value is [-high, low]; else null.
ValuePtr before_turning(Rewriter& rewriter, const ValuePtr& value) {
  const Node* join = rewriter.producer(value, "Concat");
  if (join == nullptr || join->inputs.size() != 2 ||
      !is_last_axis(join->attributes.integer("axis"), value)) {
    return nullptr;
  }
  const Node* negation = rewriter.producer(join->inputs[0], "Neg");
  ValuePtr x = whole_of(rewriter, join->inputs[1], 0);
  return negation != nullptr && whole_of(rewriter, negation->inputs[0], 1) == x ? x : nullptr;
}

bool repeats_its_half(const Tensor& table) {
  if (sdk::is_narrow(table.dtype())) return false;  // its halves may not be whole bytes
  const size_t half = sdk::byte_size(table.dtype(), static_cast<size_t>(table.dims().back() / 2));
  for (const std::byte* row = table.data(); row < table.data() + table.byte_size();
       row += 2 * half) {
    if (!std::equal(row, row + half, row + half)) return false;
  }
  return true;
}

/// Whether a node makes each row of its result from one row of input 0, and treats all of its
/// elements alike. The two are known to be equally wide.
bool keeps_rows(const Node& node) {
  if (node.is("Mul")) return scalar_beside(node.inputs[1], node.inputs[0]).has_value();
  if (node.is("Gather")) return !is_last_axis(node.attributes.integer("axis"), node.inputs[0]);
  if (node.is("Slice")) return !node.input(4) || is_filled_with(node.inputs[4], 1);
  return is_one_of(node, {"Cast", "Cos", "Sin", "Expand", "Reshape", "Squeeze", "Unsqueeze"});
}

bool has_equal_halves(Rewriter& rewriter, ValuePtr table, Dim width) {
  constexpr int most_steps = 16;
  for (int step = 0; step < most_steps && width_of(table) == width; ++step) {
    if (table->constant()) return repeats_its_half(*table->constant());
    const Node* node = rewriter.producer(table);
    if (node == nullptr) return false;
    if (node->is("Concat")) {
      return node->inputs.size() == 2 && node->inputs[0] == node->inputs[1] &&
             is_last_axis(node->attributes.integer("axis"), table);
    }
    if (!keeps_rows(*node)) return false;
    table = node->inputs[0];
  }
  return false;
}

struct RotaryOperands {
  ValuePtr x;
  ValuePtr cosines;
  ValuePtr sines;
};

std::optional<RotaryOperands> match_rotary(Rewriter& rewriter, const ValuePtr& straight_term,
                                           const ValuePtr& turned_term) {
  const Node* straight = rewriter.producer(straight_term, "Mul");
  const Node* turned = rewriter.producer(turned_term, "Mul");
  if (straight == nullptr || turned == nullptr) return std::nullopt;
  for (const size_t i : {0, 1}) {
    const ValuePtr x = before_turning(rewriter, turned->inputs[i]);
    if (!x || std::ranges::count(straight->inputs, x) != 1) continue;
    const RotaryOperands found{x, straight->inputs[straight->inputs[0] == x ? 1 : 0],
                               turned->inputs[1 - i]};
    const Shape& table = found.cosines->facts.shape;
    const bool fits = sdk::is_float(x->dtype()) && x->facts.shape.size() == 4 && width_of(x) != 0 &&
                      table.size() <= 4 && table == found.sines->facts.shape &&
                      has_equal_halves(rewriter, found.cosines, width_of(x)) &&
                      has_equal_halves(rewriter, found.sines, width_of(x));
    if (fits) return found;
  }
  return std::nullopt;
}

/// From a table that broadcasts to x, to [batch, length, pairs].
ValuePtr by_pairs(Rewriter& rewriter, ValuePtr table, int64_t head_axis) {
  const ValuePtr first = Builder::integers({0});
  while (table->facts.rank() < 4) table = rewriter.add("Unsqueeze", {table, first});
  const ValuePtr pairs = Builder::integers({width_of(table).value() / 2});
  table = rewriter.add("Slice", {table, first, pairs, Builder::integers({3})});
  return rewriter.add("Squeeze", {table, Builder::integers({head_axis})});
}

/// The products would have broadcast x to the tables, which RotaryEmbedding does not.
ValuePtr as_large_as(Rewriter& rewriter, const ValuePtr& x, const ValuePtr& table) {
  const Shape& own = x->facts.shape;
  const Shape wanted = {table->facts.shape[0], 1, table->facts.shape[1], 1};
  if (rewriter.workspace().broadcaster.broadcast(own, wanted) == own) return x;
  const ValuePtr one = Builder::integers({1});
  const ValuePtr batch = rewriter.add("Shape", {table}, {{"end", 1}});
  const ValuePtr length = rewriter.add("Shape", {table}, {{"start", 1}, {"end", 2}});
  const ValuePtr shape = rewriter.add("Concat", {batch, one, length, one}, {{"axis", 0}});
  return rewriter.add("Expand", {x, shape});
}

}  // namespace

Replacement recognise_rotary(Rewriter& rewriter, Node& node) {
  if (!node.is("Add")) return std::nullopt;
  std::optional<RotaryOperands> found = match_rotary(rewriter, node.inputs[0], node.inputs[1]);
  if (!found) found = match_rotary(rewriter, node.inputs[1], node.inputs[0]);
  if (!found) return std::nullopt;
  const Shape& table = found->cosines->facts.shape;
  const bool has_heads_first = table.size() < 3 || table.end()[-3] == 1;
  if (!has_heads_first && table.end()[-2] != 1) return std::nullopt;

  const int64_t head_axis = has_heads_first ? 1 : 2;
  const auto swapped = [&](const ValuePtr& value) {
    return has_heads_first ? value : add_transpose(rewriter, value, {0, 2, 1, 3});
  };
  rewriter.set_origin(node.name, "RotaryEmbedding");
  const ValuePtr cosines = by_pairs(rewriter, found->cosines, head_axis);
  const ValuePtr sines = by_pairs(rewriter, found->sines, head_axis);
  const ValuePtr x = as_large_as(rewriter, swapped(found->x), cosines);
  return Values{swapped(rewriter.add("RotaryEmbedding", {x, cosines, sines}))};
}

}  // namespace tenon::core
