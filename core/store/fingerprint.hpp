// Names a node by all that its packed weights can depend on.
#pragma once

#include <span>

#include "core/graph/graph.hpp"

namespace tenon::core {

/// Covers the op, attributes, expression, parts, and the operands' types, formats, quantisation and
/// constants; not names or hints. A constant that lies in `file` counts by its place there, and is
/// not read.
uint64_t fingerprint(const Node& node, std::span<const std::byte> file);

}  // namespace tenon::core
