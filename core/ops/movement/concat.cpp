// Concat and its inverse, Split.
#include "core/ops/movement/movement.hpp"

namespace tenon::core {
namespace {

size_t axis_of(const RuleContext& context, size_t rank) {
  return normalise_axis(context.attributes().integer("axis"), rank);
}

void concat_types(RuleContext& context) {
  for (size_t i = 1; i < context.input_count(); ++i) context.require_same_dtype({0, i});
}

void concat_shapes(RuleContext& context) {
  size_t first = 0;
  while (first < context.input_count() && !context.input(first).ranked) ++first;
  if (first == context.input_count()) return;
  Shape shape = context.shape(first);
  const size_t joined = axis_of(context, shape.size());
  Dim length = 0;
  for (size_t i = 0; i < context.input_count(); ++i) {
    if (!context.input(i).ranked) {
      length = length + Dim::unknown();
      continue;
    }
    const Shape& part = context.shape(i);
    bool fits = part.size() == shape.size();
    for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
      fits = axis == joined || !conflict(shape[axis], part[axis]);
      // Of two symbols the later is kept: what joins a cache has the symbols of all that follows.
      if (!shape[axis].known() && axis != joined) shape[axis] = part[axis];
    }
    if (!fits) {
      invalid("input {} has the shape {}, which does not join {} along axis {}", i, to_string(part),
              to_string(context.shape(first)), joined);
    }
    length = length + part[joined];
  }
  shape[joined] = length;
  context.set_shape(0, std::move(shape));
}

Regions concat_regions(RuleContext& context, size_t /*output*/) {
  const Shape& whole = context.output(0).shape;
  const size_t axis = axis_of(context, whole.size());
  const int64_t rows = product(whole, 0, axis).value();
  const int64_t row_length = product(whole, axis).value();
  Regions regions;
  regions.reserve(context.input_count());
  int64_t offset = 0;
  for (size_t i = 0; i < context.input_count(); ++i) {
    const int64_t length = product(context.shape(i), axis).value();
    regions.push_back({.source = static_cast<int32_t>(i),
                       .target_offset = offset,
                       .axes = {{rows, length, row_length}, {length, 1, 1}}});
    offset += length;
  }
  return regions;
}

/// Parts of one length, rounded up, and a last that takes what is left.
Shape even_lengths(const RuleContext& context, Dim whole) {
  const auto count = static_cast<int64_t>(context.output_count());
  const Attributes& attributes = context.attributes();
  if (attributes.has("num_outputs") && attributes.integer("num_outputs") != count) {
    invalid("num_outputs is {} but it has {} outputs", attributes.integer("num_outputs"), count);
  }
  // Without num_outputs, the parts must all be equal.
  const bool exact = !attributes.has("num_outputs");
  const Dim length = exact ? exact_div(whole, count) : ceil_div(whole, count);
  const Dim last = whole - length * (count - 1);
  if (last.value_or(0) < 0 || (exact && conflict(last, length))) {
    invalid("a length of {} cannot be split into {} parts", to_string({whole}), count);
  }
  Shape lengths(context.output_count(), length);
  lengths.back() = last;
  return lengths;
}

Shape given_lengths(const RuleContext& context, Dim whole) {
  if (context.attributes().has("num_outputs")) invalid("it has both num_outputs and a split input");
  std::optional<Shape> lengths = integer_list(context, 1, "split");
  if (!lengths) {
    lengths.emplace(context.output_count());
    for (Dim& length : *lengths) length = Dim::unknown();
  }
  if (lengths->size() != context.output_count()) {
    invalid("split has {} values but it has {} outputs", lengths->size(), context.output_count());
  }
  Dim sum = 0;
  for (const Dim length : *lengths) sum = sum + length;
  if (conflict(sum, whole)) {
    invalid("split adds up to {} but the axis has length {}", sum.value(), whole.value());
  }
  return std::move(*lengths);
}

void split_shapes(RuleContext& context) {
  Shape shape = context.shape(0);
  const size_t axis = axis_of(context, shape.size());
  const Shape lengths = context.has_input(1) ? given_lengths(context, shape[axis])
                                             : even_lengths(context, shape[axis]);
  for (size_t i = 0; i < lengths.size(); ++i) {
    shape[axis] = lengths[i];
    context.set_shape(i, shape);
  }
}

Regions split_regions(RuleContext& context, size_t output) {
  const Shape& whole = context.shape(0);
  const size_t axis = axis_of(context, whole.size());
  const int64_t rows = product(whole, 0, axis).value();
  const int64_t length = product(context.output(output).shape, axis).value();
  return {{.source_offset = context.elements_before(output) / rows,
           .axes = {{rows, product(whole, axis).value(), length}, {length, 1, 1}}}};
}

}  // namespace

void add_concat_ops(Ops& ops) {
  ops.push_back({.name = "Concat",
                 .inputs = {1, Arity::many},
                 .other_attributes = {"axis"},
                 .takes_unranked = true,
                 .types = concat_types,
                 .shapes = concat_shapes,
                 .elements = elements_by_regions,
                 .regions = concat_regions});
  ops.push_back({.name = "Split",
                 .inputs = {1, 2},
                 .outputs = {1, Arity::many},
                 .defaults = {{"axis", 0}},
                 .other_attributes = {"num_outputs"},
                 .shaping_inputs = inputs_at(1),
                 .types = [](RuleContext& context) { context.require_dtype(1, {TENON_INT64}); },
                 .shapes = split_shapes,
                 .elements = elements_by_regions,
                 .regions = split_regions});
}

}  // namespace tenon::core
