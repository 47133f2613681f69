// Checks of operands and attributes that rules and lowerings share. Each throws with the cause.
#pragma once

#include <string_view>

#include "core/ops/op.hpp"

namespace tenon::core {

/// Of two dimensions that must be equal, the one that says more. `what` is "the batch size".
Dim agreed(Dim given, Dim wanted, std::string_view what);

/// Throws if the facts contradict `shape`, in which Dim::unknown() matches any dimension.
void require_shape(const Facts& facts, const Shape& shape, std::string_view role);
void require_least_rank(const Facts& facts, size_t rank, std::string_view role);

/// Passes if the input is omitted.
void require_shape(const RuleContext& context, size_t input, const Shape& wanted,
                   std::string_view role);

/// The input's shape, which must have `least` axes or more.
const Shape& shape_from_rank(const RuleContext& context, size_t input, size_t least,
                             std::string_view role);

/// Passes if the input is omitted, or may hold exactly one element.
void require_single(const RuleContext& context, size_t input, std::string_view role);

/// The one element of an integer input.
Dim single_integer(const RuleContext& context, size_t input, std::string_view role);

/// Whether an input is omitted or certainly has no elements.
bool is_absent(const RuleContext& context, size_t input);

/// Any dtype but bool.
void require_number(const RuleContext& context, size_t input);

/// An attribute that counts something: small enough that kernels can multiply two of them.
int64_t checked_count(int64_t value, int64_t least, std::string_view name);
int64_t count_attribute(const RuleContext& context, std::string_view name, int64_t least);

/// Attributes that must each hold one integer.
void require_flags(const RuleContext& context, std::initializer_list<std::string_view> names);

/// The dtype that an attribute names. Throws if Tenon has no such dtype.
DType dtype_attribute(const Attributes& attributes, std::string_view name);

/// The attribute "axis", as an index into input 0's shape.
size_t axis_attribute(const RuleContext& context);

using AxisList = boost::container::small_vector<size_t, 5>;

/// Known axes as indices below `rank`. Throws if one is out of range or comes twice.
AxisList distinct_axes(const Shape& axes, size_t rank);

}  // namespace tenon::core
