// Reads constants for rewrites.
#include "core/passes/constants.hpp"

#include <cmath>

namespace tenon::core {
namespace {

template <class Predicate>
bool holds_for_all(const ValuePtr& value, const Predicate& predicate) {
  if (!value || !value->constant()) return false;
  const Tensor& tensor = *value->constant();
  for (size_t i = 0, count = tensor.count(); i < count; ++i) {
    if (!predicate(tensor.real(i))) return false;
  }
  return true;
}

}  // namespace

std::optional<Dims> constant_integers(const ValuePtr& value) {
  if (!value || !value->constant() || sdk::is_float(value->dtype())) return std::nullopt;
  return to_dims(value->facts.integers().value_or(Shape()));
}

std::optional<double> scalar_beside(const ValuePtr& value, const ValuePtr& partner) {
  if (!value || !value->constant() || value->constant()->count() != 1) return std::nullopt;
  if (value->facts.shape.size() > partner->facts.shape.size()) return std::nullopt;
  return value->constant()->real(0);
}

bool is_filled_with(const ValuePtr& value, double number) {
  return holds_for_all(value, [&](double element) {
    return element == number && std::signbit(element) == std::signbit(number);
  });
}

bool is_finite_constant(const ValuePtr& value) {
  return holds_for_all(value, [](double element) { return std::isfinite(element); });
}

}  // namespace tenon::core
