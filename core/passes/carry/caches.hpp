// Recognises the carried states that are caches.
#pragma once

#include "core/ops/builder.hpp"

namespace tenon::core {

/// The graph's last `state_count` outputs feed its last inputs. Each such output that is its input
/// with new entries comes to be made by an UpdateCache. With a `precision` of 16 bits, a cache that
/// attention reads is given that dtype.
void recognise_caches(Graph& graph, Workspace& workspace, size_t state_count, DType precision);

/// Afterwards, for each state: the axis along which it grows, if it is such a cache of known rank.
std::vector<std::optional<size_t>> growing_axes(const Graph& graph, size_t state_count);

}  // namespace tenon::core
