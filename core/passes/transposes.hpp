// What rewrites need to read and add Transposes.
#pragma once

#include "core/passes/rewriter.hpp"

namespace tenon::core {

/// For each axis of the output, the input's. The input's rank must be known.
Dims order_of(const Node& transpose);

/// Adds a Transpose that reads past one which made `value`, or nothing if the two cancel.
ValuePtr add_transpose(Rewriter& rewriter, ValuePtr value, Dims order);

}  // namespace tenon::core
