// TfIdfVectorizer, for pools of integers.
#include <algorithm>

#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"

namespace tenon::core {
namespace {

/// `ngram_counts` gives where the n-grams of each length start in the pool.
size_t count_grams(const Attributes& attributes) {
  const Dims& starts = attributes.integers("ngram_counts");
  int64_t end = std::ssize(attributes.integers("pool_int64s"));
  size_t count = 0;
  for (int64_t length = std::ssize(starts); length > 0; --length) {
    const int64_t start = starts[length - 1];
    if (start < 0 || start > end || (end - start) % length != 0) {
      invalid("ngram_counts does not divide the pool into whole {}-grams", length);
    }
    count += (end - start) / length;
    end = start;
  }
  return count;
}

void tf_idf_types(RuleContext& context) {
  const Attributes& attributes = context.attributes();
  if (attributes.has("pool_strings")) unsupported("pools of strings are not supported");
  context.require_dtype(0, {TENON_INT32, TENON_INT64});
  attributes.choice("mode", {"TF", "IDF", "TFIDF"});
  count_attribute(context, "max_skip_count", 0);
  count_attribute(context, "max_gram_length", count_attribute(context, "min_gram_length", 1));
  const size_t grams = count_grams(attributes);
  const Dims& columns = attributes.integers("ngram_indexes");
  if (grams == 0 || columns.size() != grams) {
    invalid("ngram_indexes has {} values but the pool has {} n-grams", columns.size(), grams);
  }
  for (const int64_t column : columns) checked_count(column, 0, "ngram_indexes");
  const size_t weights = attributes.reals("weights").size();
  if (weights != 0 && weights != grams) {
    invalid("weights has {} values but the pool has {} n-grams", weights, grams);
  }
  context.set_dtype(0, TENON_FLOAT32);
}

void tf_idf_shapes(RuleContext& context) {
  Shape shape = context.shape(0);
  if (shape.empty() || shape.size() > 2) {
    invalid("the input has the shape {} but must have rank 1 or 2", to_string(shape));
  }
  const Dims& columns = context.attributes().integers("ngram_indexes");
  shape.back() = *std::max_element(columns.begin(), columns.end()) + 1;
  context.set_shape(0, std::move(shape));
}

}  // namespace

void add_tf_idf_op(Ops& ops) {
  ops.push_back({
      .name = "TfIdfVectorizer",
      .other_attributes = {"max_gram_length", "max_skip_count", "min_gram_length", "mode",
                           "ngram_counts", "ngram_indexes", "pool_int64s", "pool_strings",
                           "weights"},
      .types = tf_idf_types,
      .shapes = tf_idf_shapes,
  });
}

}  // namespace tenon::core
