// Cases for Raster and the ops that lower to it.
#include <algorithm>
#include <numeric>

#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

/// Each of these makes a value of `shape`'s rank from one of that shape.
using Move = Value (*)(Draft&, const Value&, const Shape& shape);

Value transposed(Draft& draft, const Value& x, const Shape& shape) {
  Integers order = draft.permutation(std::ssize(shape));
  if (std::ranges::is_sorted(order)) std::ranges::reverse(order);
  return draft.node("Transpose", {x}, {{"perm", order}});
}

Value sliced(Draft& draft, const Value& x, const Shape& shape) {
  Integers axes = draft.permutation(std::ssize(shape));
  axes.resize(static_cast<size_t>(draft.number(1, std::ssize(shape))));
  Integers starts;
  Integers ends;
  Integers steps;
  for (size_t i = 0; i < axes.size(); ++i) {
    steps.push_back(draft.pick({1, 1, 2, 3, -1, -2}));
    starts.push_back(steps[i] > 0 ? draft.pick({1, 0, 0}) : -1);
    ends.push_back(steps[i] > 0 ? draft.pick({1000, -1}) : -1000);
  }
  return draft.node("Slice", {x, draft.integers(starts), draft.integers(ends), draft.integers(axes),
                              draft.integers(steps)});
}

Value padded(Draft& draft, const Value& x, const Shape& shape) {
  const std::string mode = draft.pick({"constant", "constant", "edge", "reflect", "wrap"});
  const Value pads = draft.integers(draft.numbers(2 * shape.size(), 0, shape.size() > 3 ? 1 : 2));
  const Value filler =
      mode == "constant" && draft.chance(0.5) ? draft.weights(x.dtype, {}) : Value();
  return draft.node("Pad", {x, pads, filler}, {{"mode", mode}});
}

Value tiled(Draft& draft, const Value& x, const Shape& shape) {
  return draft.node("Tile", {x, draft.integers(draft.numbers(shape.size(), 1, 2))});
}

/// Some parts are computed, so that the host may have them written straight into the result.
Value concatenated(Draft& draft, const Value& x, const Shape& shape) {
  const int64_t axis = draft.axis(shape);
  Values parts = {x};
  for (int64_t more = draft.pick({1, 2, 5}); more > 0; --more) {
    Shape own = shape;
    if (draft.chance(0.6)) at_axis(own, axis) = draft.or_empty(draft.extent(1, 9, 16));
    parts.push_back(draft.input(x.dtype, own));
    if (x.dtype != TENON_BOOL && draft.chance(0.2))
      parts.back() = draft.node("Abs", {parts.back()});
  }
  return draft.node("Concat", parts, {{"axis", axis}});
}

Value moving_input(Draft& draft, const Shape& shape) {
  draft.is_exact = true;
  return draft.input(draft.dtype(Domain::any), shape);
}

template <Move move>
void write_move(Draft& draft, const std::string& /*op*/) {
  const Shape shape = draft.shape(1, 5);
  draft.outputs = {move(draft, moving_input(draft, shape), shape)};
}

/// The host composes the regions of these into one copy.
void write_moves(Draft& draft, const std::string& /*op*/) {
  const Shape shape = draft.shape(2, 4);
  Value x = concatenated(draft, moving_input(draft, shape), shape);
  for (int64_t count = draft.number(1, 2); count > 0; --count) {
    x = draft.pick<Move>({transposed, sliced, padded})(draft, x, shape);
  }
  draft.outputs = {x};
}

void write_split(Draft& draft, const std::string& op) {
  Shape shape = draft.shape(1, 4);
  const int64_t axis = draft.axis(shape);
  const Integers parts = draft.numbers(draft.pick<size_t>({2, 3, 4}), 1, 7);
  at_axis(shape, axis) = std::accumulate(parts.begin(), parts.end(), int64_t{0});
  const Value x = moving_input(draft, shape);
  draft.outputs = draft.node_with_outputs(op, {x, draft.integers(parts)}, {{"axis", axis}},
                                          std::vector(parts.size(), x.dtype));
}

void write_expand(Draft& draft, const std::string& op) {
  Shape shape = draft.shape(1, 4);
  Integers target(shape.size(), 1);
  const int64_t axis = draft.axis(shape);
  at_axis(shape, axis) = 1;
  at_axis(target, axis) = draft.size(2, 19, 32);
  if (draft.chance(0.3)) target.insert(target.begin(), 2);
  draft.outputs = {draft.node(op, {moving_input(draft, shape), draft.integers(target)})};
}

void write_block_move(Draft& draft, const std::string& op) {
  const int64_t block = draft.pick({2, 3});
  const bool to_space = op == "DepthToSpace";
  const int64_t side = to_space ? 1 : block;
  const Shape shape = {draft.batch(), draft.size(1, 5, 16) * (to_space ? block * block : 1),
                       draft.extent(1, 7, 28) * side, draft.extent(1, 19, 28) * side};
  OnnxAttributes attributes = {{"blocksize", block}};
  if (to_space) attributes.push_back({"mode", draft.pick({"DCR", "CRD"})});
  draft.outputs = {draft.node(op, {moving_input(draft, shape)}, attributes)};
}

/// These move nothing, so only a kernel that claims them by name runs.
void write_reshaping(Draft& draft, const std::string& op) {
  const Value x = moving_input(draft, Shape{1} + draft.shape(1, 3));
  const Integers operand = op == "Reshape" ? Integers{-1, 1} : Integers{0};
  draft.outputs = {draft.node(op, {x, draft.integers(operand)})};
}

}  // namespace

void add_movement_generators(Generators& all) {
  all.push_back({"Transpose", "Raster", write_move<transposed>});
  all.push_back({"Concat", "Raster", write_move<concatenated>});
  all.push_back({"Slice", "Raster", write_move<sliced>});
  all.push_back({"Pad", "Raster", write_move<padded>});
  all.push_back({"Tile", "Raster", write_move<tiled>});
  all.push_back({"Split", "Raster", write_split});
  all.push_back({"Expand", "Raster", write_expand});
  all.push_back({"DepthToSpace", "Raster", write_block_move});
  all.push_back({"SpaceToDepth", "Raster", write_block_move});
  all.push_back({"", "Raster", write_moves});
  for (const char* op : {"Reshape", "Squeeze", "Unsqueeze"})
    all.push_back({op, "", write_reshaping});
}

}  // namespace tenon::cli
