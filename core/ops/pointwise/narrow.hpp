// The way into and out of the narrow dtypes, which expressions do not know.
#pragma once

#include "core/ops/op.hpp"
#include "core/ops/pointwise/term.hpp"

namespace tenon::core {

void add_narrow_ops(Ops& ops);

/// A narrow value as float32. Any other term stays, and so does one that is omitted.
Term add_widened(Builder& builder, const Term& x);

/// Converts between any two dtypes. `attributes` may have Cast's `saturate` and `round_mode`.
ValuePtr add_conversion(Builder& builder, const Term& x, DType to, const Attributes& attributes);

/// As dtype_attribute, but it may name a narrow dtype.
DType stored_dtype_attribute(const Attributes& attributes, std::string_view name);

}  // namespace tenon::core
