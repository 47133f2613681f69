// Searches for the cheapest combination of offers over a whole graph.
#pragma once

#include "core/schedule/assignment.hpp"

namespace tenon::core {

/// How one node runs.
struct Pick {
  size_t choice = 0;                   // among its assignment's
  Format format = TENON_FORMAT_PLAIN;  // of a Raster's outputs; it reads any format
};

/// One for each node. The graph's inputs and outputs are plain.
std::vector<Pick> search_formats(const Graph& graph);

}  // namespace tenon::core
