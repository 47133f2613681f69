// Ops that choose or place elements by their positions.
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

Terms lower_hardmax(const Lowering& g) {
  const Term x = g.input(0, Domain::floats, "the input");
  const int64_t axis = g.attributes().integer("axis");
  const Term first_maximum = g.op("ArgMax", {x}, {{"axis", axis}});
  return {cast(equal(g.positions(x, axis), first_maximum), x.dtype())};
}

Terms lower_one_hot(const Lowering& g) {
  const Term indices = cast(g.input(0, Domain::numbers, "the indices"), TENON_INT64);
  const Term given = g.scalar(g.input(1, Domain::numbers, "the depth"), "the depth");
  if (given.number().value_or(0) < 0) invalid("the depth is {}", *given.number());
  const TensorPtr& known = given.facts().constant;
  const Term depth = known ? known->integer(0) : g.compute(cast(given, TENON_INT64));
  const Term values = g.with_shape(g.input(2), {2}, "the pair of values");
  const int64_t axis = g.attributes().integer("axis");
  const Term hot = g.unsqueeze(select(indices < 0, indices + depth, indices), {axis});
  const Term classes = g.along(g.range(depth), hot, axis);
  return {select(equal(hot, classes), g.at(values, 0, 1), g.at(values, 0, 0))};
}

/// The number of each element's diagonal in the last two axes: 0 is the main one.
Term diagonals(const Lowering& g, const Term& x) {
  return g.positions(x, -1) - g.positions(x, -2);
}

Terms lower_eye_like(const Lowering& g) {
  const Term x = g.with_rank(g.input(0), 2, "the input");
  const Attributes& attributes = g.attributes();
  const DType dtype = attributes.has("dtype") ? dtype_attribute(attributes, "dtype") : x.dtype();
  return {cast(equal(diagonals(g, x), attributes.integer("k")), dtype)};
}

Terms lower_trilu(const Lowering& g) {
  const Term x = g.input(0);
  require_least_rank(x.facts(), 2, "the input");
  const Term k = g.input(1).present() ? g.scalar(g.index_input(1, "k"), "k") : 0;
  const Term kept = g.attributes().flag("upper") ? diagonals(g, x) >= k : diagonals(g, x) <= k;
  return {select(g.compute(kept), x, 0)};
}

Terms lower_compress(const Lowering& g) {
  const Term condition =
      g.with_rank(g.input(1, Domain::bools, "the condition"), 1, "the condition");
  const Term chosen = g.squeeze(g.op("NonZero", {condition}), {0});
  if (g.attributes().has("axis")) {
    return {g.gather(g.input(0), g.attributes().integer("axis"), chosen)};
  }
  return {g.gather(g.reshape(g.input(0), {-1}), 0, chosen)};
}

Terms lower_reverse_sequence(const Lowering& g) {
  const Term x = g.input(0);
  require_least_rank(x.facts(), 2, "the input");
  const int64_t time_axis = g.attributes().integer("time_axis");
  const int64_t batch_axis = g.attributes().integer("batch_axis");
  if (std::min(time_axis, batch_axis) != 0 || std::max(time_axis, batch_axis) != 1) {
    invalid("time_axis and batch_axis are {} and {}; one must be 0 and the other 1", time_axis,
            batch_axis);
  }
  const Term given =
      g.with_shape(g.index_input(1, "sequence_lens"), {known_dim(x, batch_axis)}, "sequence_lens");
  const Term lengths = g.unsqueeze(g.below(given, g.dim(x, time_axis) + 1), {time_axis});
  const Term time = g.unsqueeze(g.range(g.dim(x, time_axis)), {batch_axis});
  const Term batch = g.unsqueeze(g.range(g.dim(x, batch_axis)), {time_axis});
  Terms origin = {select(time < lengths, lengths - 1 - time, time),
                  g.expand(batch, {g.shape(x, 0, 2)})};
  if (time_axis == 1) std::swap(origin[0], origin[1]);
  return {g.op("GatherND", {x, g.stack(origin, -1)})};
}

Terms lower_tensor_scatter(const Lowering& g) {
  const Term cache = g.input(0);
  Term update = g.input_like(1, 0, "the update");
  const int64_t axis = g.attributes().integer("axis");
  const bool circular = g.attributes().choice("mode", {"linear", "circular"}) == 1;
  if (cache.facts().ranked) {
    Shape shape = cache.facts().shape;
    const size_t index = normalise_axis(axis, shape.size());
    if (index == 0) invalid("the sequence axis must not be the batch axis");
    shape[index] = Dim::unknown();
    update = g.with_shape(update, shape, "the update");
  }
  if (known_dim(update, axis).value_or(0) > known_dim(cache, axis).value_or(INT64_MAX)) {
    invalid("the update is longer than the cache");
  }
  const Term starts =
      g.with_shape(g.index_input(2, "write_indices"), {known_dim(cache, 0)}, "write_indices");
  Term targets = g.positions(update, axis);
  if (starts.present()) targets = targets + g.along(starts, update, 0);
  if (circular) targets = targets % g.dim(cache, axis);
  return {g.op("ScatterElements", {cache, g.expand(targets, {g.shape(update)}), update},
               {{"axis", axis}})};
}

}  // namespace

void add_indexing_ops(Ops& ops) {
  ops.push_back({.name = "Hardmax", .defaults = {{"axis", -1}}, .lower = lowering(lower_hardmax)});
  ops.push_back({.name = "OneHot",
                 .inputs = {3, 3},
                 .defaults = {{"axis", -1}},
                 .shaping_inputs = inputs_at(1),
                 .lower = lowering(lower_one_hot)});
  ops.push_back({.name = "EyeLike",
                 .defaults = {{"k", 0}},
                 .other_attributes = {"dtype"},
                 .lower = lowering(lower_eye_like)});
  ops.push_back({.name = "Trilu",
                 .inputs = {1, 2},
                 .defaults = {{"upper", 1}},
                 .lower = lowering(lower_trilu)});
  ops.push_back({.name = "Compress",
                 .inputs = {2, 2},
                 .other_attributes = {"axis"},
                 .always_lower = true,
                 .lower = lowering(lower_compress)});
  ops.push_back({.name = "ReverseSequence",
                 .inputs = {2, 2},
                 .defaults = {{"batch_axis", 1}, {"time_axis", 0}},
                 .lower = lowering(lower_reverse_sequence)});
  ops.push_back({.name = "TensorScatter",
                 .inputs = {2, 3},
                 .defaults = {{"axis", -2}, {"mode", "linear"}},
                 .lower = lowering(lower_tensor_scatter)});
}

}  // namespace tenon::core
