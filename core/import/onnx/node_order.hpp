// Orders a graph's nodes, which files do not always do.
#pragma once

#include "core/import/onnx/messages.hpp"

namespace tenon::core::onnx {

/// Each node comes after those whose outputs it or its bodies read. An order that is already such
/// is kept. Throws if there is a cycle.
std::vector<const NodeProto*> in_running_order(const std::vector<NodeProto>& nodes);

}  // namespace tenon::core::onnx
