// The order of the simplifying passes.
#include "core/passes/simplify.hpp"

#include "core/passes/rewriter.hpp"

namespace tenon::core {

void simplify(Graph& graph, Workspace& /*workspace*/) {
  drop_dead_nodes(graph);
}

}  // namespace tenon::core
