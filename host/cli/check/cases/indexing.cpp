// Cases for the ops that pick elements: gathers, scatters, and selections by value.
#include <algorithm>

#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

Value picked_data(Draft& draft, const Shape& shape, Domain domain = Domain::any) {
  draft.is_exact = true;
  return draft.input(draft.dtype(domain), shape);
}

tenon_dtype index_dtype(Draft& draft) {
  return draft.pick<tenon_dtype>({TENON_INT64, TENON_INT32});
}

void write_gather(Draft& draft, const std::string& op) {
  const Shape shape = draft.shape(1, 4);
  const int64_t axis = draft.chance(0.7) ? draft.axis(shape) : 0;
  Shape picks(draft.pick<size_t>({1, 0, 2}));
  for (Extent& each : picks) each = draft.extent(1, 6, picks.size() == 1 ? 24 : 5);
  const Value data = picked_data(draft, shape);
  const Value indices = draft.indices(index_dtype(draft), picks, {at_axis(shape, axis)});
  draft.outputs = {draft.node(op, {data, indices}, {{"axis", axis}})};
}

/// No larger than the data, but along `axis`.
Shape element_picks(Draft& draft, Shape shape, int64_t axis) {
  for (Extent& each : shape) {
    if (draft.chance(0.3)) each = each.map([](int64_t size) { return (size + 1) / 2; });
  }
  at_axis(shape, axis) = draft.extent(1, 6, 16);
  return shape;
}

void write_gather_elements(Draft& draft, const std::string& op) {
  const Shape shape = draft.shape(1, 4);
  const int64_t axis = draft.axis(shape);
  const Value data = picked_data(draft, shape);
  const Shape picks = element_picks(draft, shape, axis);
  const Value indices = draft.indices(index_dtype(draft), picks, {at_axis(shape, axis)});
  draft.outputs = {draft.node(op, {data, indices}, {{"axis", axis}})};
}

void write_gather_nd(Draft& draft, const std::string& op) {
  const Shape shape = draft.shape(2, 4);
  const int64_t batch_rank = draft.pick({0, 1});
  const int64_t depth = draft.number(1, std::ssize(shape) - batch_rank);
  const auto indexed = shape.begin() + batch_rank;
  const Shape picks = Shape(shape.begin(), indexed) + Shape{draft.extent(1, 7, 24), depth};
  const Values operands = {picked_data(draft, shape),
                           draft.indices(TENON_INT64, picks, {indexed, indexed + depth})};
  draft.outputs = {draft.node(op, operands, {{"batch_dims", batch_rank}})};
}

/// Indices repeat, and then apply in row-major order.
void write_scatter(Draft& draft, const std::string& op) {
  const std::string reduction = draft.pick({"none", "none", "add", "mul", "max", "min"});
  const Shape shape = draft.shape(1, 4);
  const Value data = picked_data(draft, shape, reduction == "none" ? Domain::any : Domain::numbers);
  OnnxAttributes attributes = {{"reduction", reduction}};
  Value indices;
  Shape updates;
  if (op == "ScatterND") {
    const auto slice = shape.begin() + draft.number(1, std::ssize(shape));
    const Extent count = draft.extent(1, 7, 24);
    indices = draft.indices(TENON_INT64, {count, slice - shape.begin()}, {shape.begin(), slice});
    updates = Shape{count} + Shape(slice, shape.end());
  } else {
    const int64_t axis = draft.axis(shape);
    attributes.push_back({"axis", axis});
    updates = element_picks(draft, shape, axis);
    indices = draft.indices(index_dtype(draft), updates, {at_axis(shape, axis)});
  }
  draft.outputs = {draft.node(op, {data, indices, draft.input(data.dtype, updates)}, attributes)};
  draft.is_exact = reduction != "add" && reduction != "mul";
}

void write_top_k(Draft& draft, const std::string& op) {
  Shape shape = draft.shape(1, 3);
  const int64_t axis = draft.axis(shape);
  const int64_t count = draft.size(1, 6, 10);
  at_axis(shape, axis) = at_axis(shape, axis) + (count - 1);
  const Value x = picked_data(draft, shape, Domain::numbers);
  draft.outputs = draft.node_with_outputs(op, {x, draft.integers({count})},
                                          {{"axis", axis}, {"largest", !draft.chance(0.4)}},
                                          {x.dtype, TENON_INT64});
}

Value few_values(Draft& draft, tenon_dtype dtype, const Shape& shape) {
  draft.is_exact = true;
  return draft.filled_input(dtype, shape, [&](size_t, size_t) { return draft.number(0, 3); });
}

void write_non_zero(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.any_dtype(Domain::any);
  draft.outputs = {draft.node(op, {few_values(draft, dtype, draft.shape(1, 4))}, {}, TENON_INT64)};
}

void write_unique(Draft& draft, const std::string& op) {
  const Shape shape = draft.shape(1, 2);
  const Value x = few_values(draft, draft.dtype(Domain::any), shape);
  OnnxAttributes attributes = {{"sorted", !draft.chance(0.5)}};
  if (draft.chance(0.4)) attributes.push_back({"axis", draft.axis(shape)});
  std::vector<tenon_dtype> results(draft.pick<size_t>({1, 2, 4}), TENON_INT64);
  results[0] = x.dtype;
  draft.outputs = draft.node_with_outputs(op, {x}, attributes, results);
}

/// The corners are small whole numbers, and no ratio of their areas comes close to the threshold.
void write_suppression(Draft& draft, const std::string& op) {
  const Extent batch = draft.batch();
  const Extent boxes = draft.extent(1, 40, 1000);
  const auto coordinate = [&](size_t, size_t position) {
    return position % 4 < 2 ? draft.number(0, 3) : draft.number(4, 7);
  };
  const Values operands = {draft.filled_input(TENON_FLOAT32, {batch, boxes, 4}, coordinate),
                           draft.input(TENON_FLOAT32, {batch, draft.extent(1, 3, 8), boxes}),
                           draft.integers({draft.size(1, 20, 100)}),
                           draft.list(TENON_FLOAT32, {0.495}),
                           draft.chance(0.5) ? draft.list(TENON_FLOAT32, {0}) : Value()};
  draft.outputs = {
      draft.node(op, operands, {{"center_point_box", draft.chance(0.4)}}, TENON_INT64)};
}

void write_tf_idf(Draft& draft, const std::string& op) {
  const int64_t shortest = draft.number(1, 2);
  const OnnxAttributes attributes = {{"mode", draft.pick({"TF", "IDF", "TFIDF"})},
                                     {"min_gram_length", shortest},
                                     {"max_gram_length", draft.number(shortest, 2)},
                                     {"max_skip_count", draft.number(0, 2)},
                                     {"pool_int64s", Integers{0, 2, 3, 0, 1, 2, 2, 3, 1}},
                                     {"ngram_counts", Integers{0, 3}},
                                     {"ngram_indexes", draft.permutation(6)}};
  const tenon_dtype dtype = index_dtype(draft);
  const Value x = few_values(draft, dtype, draft.shape(1, 2));
  draft.outputs = {draft.node(op, {x}, attributes, TENON_FLOAT32)};
}

}  // namespace

void add_indexing_generators(Generators& all) {
  all.push_back({"Gather", "", write_gather});
  all.push_back({"GatherElements", "", write_gather_elements});
  all.push_back({"GatherND", "", write_gather_nd});
  all.push_back({"ScatterElements", "", write_scatter});
  all.push_back({"ScatterND", "", write_scatter});
  all.push_back({"TopK", "", write_top_k});
  all.push_back({"NonZero", "", write_non_zero});
  all.push_back({"Unique", "", write_unique});
  all.push_back({"NonMaxSuppression", "", write_suppression});
  all.push_back({"TfIdfVectorizer", "", write_tf_idf});
}

}  // namespace tenon::cli
