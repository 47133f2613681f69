// Questions that rewrites ask about values that may be constants. A value may be null.
#pragma once

#include <optional>

#include "core/graph/graph.hpp"

namespace tenon::core {

/// The elements of an integer constant.
std::optional<Dims> constant_integers(const ValuePtr& value);

/// The number in a constant of one element that adds no axis when it is broadcast with `partner`.
std::optional<double> scalar_beside(const ValuePtr& value, const ValuePtr& partner);

/// A constant whose every element is this number. It tells 0 from -0.
bool is_filled_with(const ValuePtr& value, double number);

/// A constant with no infinity and no NaN.
bool is_finite_constant(const ValuePtr& value);

}  // namespace tenon::core
