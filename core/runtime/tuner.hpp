// Times a kernel's candidates and remembers the fastest.
#pragma once

#include <optional>

#include "core/graph/graph.hpp"

namespace tenon::core {

class Host;

/// The candidate to prepare for a scheduled node; nothing if its kernel has no choice to make.
std::optional<std::string> tune(const Node& node, Host& host, tenon_tune_effort effort);

}  // namespace tenon::core
