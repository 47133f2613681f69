// The ops of ONNX's standard domain.
#pragma once

#include "core/import/onnx/call.hpp"

namespace tenon::core::onnx {

/// A later opset may give any op another meaning, so it is refused.
inline constexpr int64_t newest_opset = 27;

/// False for the core's own ops, such as Raster.
bool is_supported(std::string_view standard_op);
/// For an op that is not supported: the reason, or "" if it is only unknown.
std::string_view refusal_of(std::string_view domain, std::string_view op);

/// Adds the nodes of a supported op, and returns a value for each output that is wanted.
Values add_standard_op(Call& call);

}  // namespace tenon::core::onnx
