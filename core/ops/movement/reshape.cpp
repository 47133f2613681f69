// Identity, Reshape, Flatten, Squeeze and Unsqueeze: the same elements in the same order.
#include <algorithm>

#include "core/ops/movement/movement.hpp"
#include "core/raster/algebra.hpp"

namespace tenon::core {
namespace {

Regions same_order(RuleContext& context, size_t /*output*/) {
  return {contiguous_region(0, product(context.shape(0)).value())};
}

void takes_int64_list(RuleContext& context) {
  context.require_dtype(1, {TENON_INT64});
}

// A symbol in Reshape's request is not simply the output's dimension: in some run it may be -1, or
// a 0 that copies the input's dimension. Any of three things proves that it is not -1:
//
// - It is marked as a size.
// - It is a positive multiple of a product of the input's dimensions.
// - The whole request multiplies to the input's count. With a -1 the product would be negative.
//
// Such a symbol is taken at its word. What is left is a size that comes out as 0 where the input's
// dimension is not 0. A model that computes a size does not mean that copy, and
// refuse_surprising_copy fails the run, so the facts hold in every run that succeeds. Any other
// symbol gives a symbol of its own.

bool is_multiple_of_dimensions(Dim dim, const Shape& shape) {
  constexpr size_t most_symbols = 6;
  Shape symbols;
  for (const Dim entry : shape) {
    if (!entry.known() && symbols.size() < most_symbols) symbols.push_back(entry);
  }
  for (size_t subset = 1; subset < size_t{1} << symbols.size(); ++subset) {
    Dim factor = 1;
    for (size_t i = 0; i < symbols.size(); ++i) {
      if ((subset >> i & 1) != 0) factor = factor * symbols[i];
    }
    if (exact_div(dim, factor).value_or(0) > 0) return true;
  }
  return false;
}

/// The shape of the run in hand may only be compared with what was concluded at load, so this alone
/// among the rules reads the node's own values.
void refuse_surprising_copy(const RuleContext& context, size_t axis) {
  if (context.phase() != Phase::plan || context.shape(0)[axis] == 0) return;
  const Facts& promised = context.node().outputs[0]->facts;
  const auto& request = context.node().inputs[1]->facts.elements;
  if (!request || !promised.ranked || (*request)[axis].known()) return;
  if (promised.shape[axis] != (*request)[axis]) return;
  unsupported(
      "dimension {} of the new shape is computed as 0, which would copy the {} of the input "
      "{}; export the model with allowzero",
      axis, context.shape(0)[axis].value(), to_string(context.shape(0)));
}

/// The request with each 0 that copies replaced.
Shape with_copied_dimensions(const RuleContext& context, Shape request) {
  const Facts& input = context.input(0);
  for (size_t axis = 0; axis < request.size(); ++axis) {
    if (request[axis] != 0) continue;
    if (context.attributes().flag("allowzero")) break;
    if (!input.ranked) {
      request[axis] = Dim::unknown();
    } else if (axis < input.rank()) {
      refuse_surprising_copy(context, axis);
      request[axis] = input.shape[axis];
    } else {
      invalid("the new shape copies dimension {} of an input of rank {}", axis, input.rank());
    }
  }
  return request;
}

/// Replaces each symbol that is not proved to be a dimension, and returns their positions.
AxisList replace_doubtful(const RuleContext& context, Shape& request) {
  const Shape& input = context.shape(0);
  if (all_known(request) || product(request) == product(input)) return {};
  Dim identity = context.attributes().integer("allowzero");
  for (const Dim dim : input) identity = Dim::opaque("reshape from", {identity, dim});
  for (const Dim dim : request) identity = Dim::opaque("reshape to", {identity, dim});
  AxisList doubtful;
  for (size_t axis = 0; axis < request.size(); ++axis) {
    if (request[axis].known() || request[axis].is_size()) continue;
    if (is_multiple_of_dimensions(request[axis], input)) continue;
    request[axis] = Dim::opaque("reshape", {identity, static_cast<int64_t>(axis)});
    doubtful.push_back(axis);
  }
  return doubtful;
}

Dim product_without(const Shape& shape, size_t axis) {
  return product(shape, 0, axis) * product(shape, axis + 1);
}

void reshape_shapes(RuleContext& context) {
  const std::optional<Shape> request = integer_list(context, 1, "the new shape");
  if (!request) return;
  const auto misfit = [&](std::string_view reason) {
    invalid("the shape {} cannot become {}: {}", to_string(context.shape(0)), to_string(*request),
            reason);
  };
  const auto is_below = [](Dim dim) { return dim.value_or(0) < -1; };
  if (std::any_of(request->begin(), request->end(), is_below)) misfit("a dimension is below -1");
  if (std::count(request->begin(), request->end(), -1) > 1) misfit("only one dimension may be -1");

  Shape shape = with_copied_dimensions(context, *request);
  if (!context.input(0).ranked) {
    for (Dim& dim : shape) dim = dim.value_or(-1) < 0 ? Dim::unknown() : dim;
    return context.set_shape(0, std::move(shape));
  }
  const AxisList doubtful = replace_doubtful(context, shape);
  const Dim count = product(context.shape(0));
  auto free = static_cast<size_t>(std::find(shape.begin(), shape.end(), -1) - shape.begin());
  if (doubtful.size() == 1 && product_without(shape, doubtful[0]).value_or(0) > 0) {
    free = doubtful[0];
  }
  if (free < shape.size()) {
    const Dim others = product_without(shape, free);
    if (others == 0) misfit("beside a dimension of 0, the -1 could be anything");
    shape[free] = exact_div(count, others);
  }
  if (conflict(product(shape), count)) misfit("the counts of elements differ");
  context.set_shape(0, std::move(shape));
}

void flatten_shapes(RuleContext& context) {
  if (!context.input(0).ranked) return context.set_rank(0, 2);
  const Shape& shape = context.shape(0);
  const int64_t axis = context.attributes().integer("axis");
  const size_t cut = axis == std::ssize(shape) ? shape.size() : normalise_axis(axis, shape.size());
  context.set_shape(0, {product(shape, 0, cut), product(shape, cut)});
}

void squeeze_shapes(RuleContext& context) {
  const Shape& input = context.shape(0);
  Shape shape;
  if (!context.has_input(1)) {
    if (!all_known(input)) return;
    std::remove_copy(input.begin(), input.end(), std::back_inserter(shape), Dim(1));
    return context.set_shape(0, std::move(shape));
  }
  const std::optional<Shape> axes = integer_list(context, 1, "the axes");
  if (!axes) return;
  if (axes->size() > input.size()) {
    invalid("{} axes cannot be taken from the shape {}", axes->size(), to_string(input));
  }
  if (!all_known(*axes)) return context.set_rank(0, input.size() - axes->size());
  const AxisSet dropped = to_set(distinct_axes(*axes, input.size()));
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (!dropped[axis]) {
      shape.push_back(input[axis]);
    } else if (conflict(input[axis], 1)) {
      invalid("axis {} of the shape {} is not 1", axis, to_string(input));
    }
  }
  context.set_shape(0, std::move(shape));
}

void unsqueeze_shapes(RuleContext& context) {
  const std::optional<Shape> axes = integer_list(context, 1, "the axes");
  if (!axes) return;
  const size_t rank = context.rank(0) + axes->size();
  if (!all_known(*axes)) return context.set_rank(0, rank);
  const AxisSet added = to_set(distinct_axes(*axes, rank));
  Shape shape;
  auto next = context.shape(0).begin();
  for (size_t axis = 0; axis < rank; ++axis) shape.push_back(added[axis] ? Dim(1) : *next++);
  context.set_shape(0, std::move(shape));
}

std::optional<Shape> same_elements(RuleContext& context) {
  return context.integers(0);
}

}  // namespace

void add_reshape_ops(Ops& ops) {
  ops.push_back({.name = "Identity",
                 .always_lower = true,
                 .takes_narrow = true,
                 .lower = [](Builder&, const Node& node) { return node.inputs; }});
  ops.push_back({.name = "Reshape",
                 .inputs = {2, 2},
                 .defaults = {{"allowzero", 0}},
                 .shaping_inputs = inputs_at(1),
                 .takes_unranked = true,
                 .types = takes_int64_list,
                 .shapes = reshape_shapes,
                 .elements = same_elements,
                 .regions = same_order});
  ops.push_back({.name = "Flatten",
                 .defaults = {{"axis", 1}},
                 .takes_unranked = true,
                 .shapes = flatten_shapes,
                 .elements = same_elements,
                 .regions = same_order});
  ops.push_back({.name = "Squeeze",
                 .inputs = {1, 2},
                 .shaping_inputs = inputs_at(1),
                 .types = takes_int64_list,
                 .shapes = squeeze_shapes,
                 .elements = same_elements,
                 .regions = same_order});
  ops.push_back({.name = "Unsqueeze",
                 .inputs = {2, 2},
                 .shaping_inputs = inputs_at(1),
                 .types = takes_int64_list,
                 .shapes = unsqueeze_shapes,
                 .elements = same_elements,
                 .regions = same_order});
}

}  // namespace tenon::core
