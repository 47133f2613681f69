// The passes that make a graph smaller without regard to backends.
#pragma once

#include "core/ops/builder.hpp"

namespace tenon::core {

void simplify(Graph& graph, Workspace& workspace);

}  // namespace tenon::core
