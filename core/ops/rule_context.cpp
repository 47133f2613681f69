// The checks and conversions that rules share.
#include "core/ops/rule_context.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core {

size_t normalise_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) invalid("axis {} is out of range for rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

const Facts& RuleContext::input(size_t i) const {
  if (!has_input(i)) invalid("input {} is missing", i);
  return *inputs_[i];
}

const Shape& RuleContext::shape(size_t i, size_t rank, std::string_view role) const {
  if (input(i).rank() != rank) {
    invalid("{} has the shape {} but must have rank {}", role, to_string(shape(i)), rank);
  }
  return shape(i);
}

std::optional<Dims> RuleContext::known_integers(size_t i) const {
  const std::optional<Shape> elements = integers(i);
  if (!elements || !all_known(*elements)) return std::nullopt;
  return to_dims(*elements);
}

std::optional<std::vector<double>> RuleContext::known_reals(size_t i) const {
  const Facts& facts = input(i);
  if (facts.is_static() && product(facts.shape) == 0) return std::vector<double>();
  if (!facts.constant) return std::nullopt;
  std::vector<double> numbers(facts.constant->count());
  for (size_t k = 0; k < numbers.size(); ++k) numbers[k] = facts.constant->real(k);
  return numbers;
}

void RuleContext::require_same_dtype(std::initializer_list<size_t> inputs) const {
  const size_t* first = nullptr;
  for (const size_t& i : inputs) {
    if (!has_input(i)) continue;
    if (first == nullptr) first = &i;
    if (dtype(i) != dtype(*first)) {
      invalid("input {} is {} but input {} is {}; they must agree", *first,
              dtype_name(dtype(*first)), i, dtype_name(dtype(i)));
    }
  }
}

void RuleContext::require_dtype(size_t i, std::initializer_list<DType> allowed) const {
  if (!has_input(i) || std::find(allowed.begin(), allowed.end(), dtype(i)) != allowed.end()) return;
  std::string list;
  for (const DType entry : allowed)
    list += sdk::text(list.empty() ? "" : " or ", dtype_name(entry));
  invalid("input {} is {} but must be {}", i, dtype_name(dtype(i)), list);
}

void RuleContext::require_float(size_t i) const {
  require_dtype(i, {TENON_FLOAT32, TENON_FLOAT64, TENON_FLOAT16, TENON_BFLOAT16});
}

int64_t RuleContext::elements_before(size_t output) {
  if (output < counted_outputs_) {
    counted_outputs_ = 0;
    counted_elements_ = 0;
  }
  for (; counted_outputs_ < output; ++counted_outputs_) {
    counted_elements_ = (product(outputs_[counted_outputs_].shape) + counted_elements_).value();
  }
  return counted_elements_;
}

void RuleContext::set_dtype(size_t i, DType dtype, Container container) {
  if (i >= outputs_.size()) return;
  outputs_[i].dtype = dtype;
  outputs_[i].container = container;
}

void RuleContext::set_shape(size_t i, Shape shape) {
  if (i >= outputs_.size()) return;
  check_rank(shape.size());
  if (std::any_of(shape.begin(), shape.end(), [](Dim dim) { return dim.value_or(0) < 0; })) {
    invalid("output {} would have the shape {}", i, to_string(shape));
  }
  outputs_[i].ranked = true;
  outputs_[i].shape = std::move(shape);
}

void RuleContext::set_rank(size_t i, size_t rank) {
  check_rank(rank);
  Shape shape(rank);
  std::generate(shape.begin(), shape.end(), Dim::unknown);
  set_shape(i, std::move(shape));
}

void RuleContext::set_facts(size_t i, Facts facts) {
  if (i < outputs_.size()) outputs_[i] = std::move(facts);
}

}  // namespace tenon::core
