// Spells a model out as graph.fbs says.
#pragma once

#include <functional>

#include "core/import/import.hpp"

namespace tenon::core {

/// Writes bytes to the file, and returns their offset there.
using Appender = std::function<uint64_t(std::span<const std::byte>)>;

/// Appends the tensors of a graph that is not scheduled, and returns the section that names them.
std::vector<std::byte> write_graph_section(const ImportedModel& model, const Appender& append);

}  // namespace tenon::core
