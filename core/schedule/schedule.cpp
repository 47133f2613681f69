// The order of the scheduler's steps, and the check for `strict`.
#include "core/schedule/schedule.hpp"

#include "core/registry/plugin.hpp"

namespace tenon::core {
namespace {

void optimise(Graph& graph, const Tiers& tiers, ScheduleOptions options) {
  for (Node& node : graph.nodes) {
    if (!node.op->run_by_core) continue;
    for (Graph& body : node.bodies) optimise(body, tiers, {.fuse = options.fuse});
  }
  remove_islands(graph, tiers);
  if (options.fuse) {
    fuse_expressions(graph, tiers);
    claim_subgraphs(graph, tiers);
  }
  place_transfers(graph, options);
  choose_formats(graph, tiers);
}

void list_strays(const Graph& graph, const std::vector<std::string>& names, std::string& list) {
  for (const Node& node : graph.nodes) {
    const Assignment& assignment = *node.assignment;
    if (!assignment.has_kernel()) {
      for (const Graph& body : node.bodies) list_strays(body, names, list);
      continue;
    }
    const std::string& backend = assignment.backend_name();
    if (assignment.at_resize || std::find(names.begin(), names.end(), backend) != names.end()) {
      continue;
    }
    list += fmt::format("\n  {} needs {}", node.describe(), backend);
    for (const Refusal& refusal : assignment.refusals) {
      list += fmt::format("; {}: {}", refusal.backend, refusal.reason);
    }
  }
}

}  // namespace

void schedule(Graph& graph, Workspace& workspace, const Tiers& tiers, ScheduleOptions options) {
  do {
    assign_backends(graph, workspace, tiers);
    mark_shape_steps(graph, tiers);
  } while (!form_partitions(graph, tiers));
  optimise(graph, tiers, options);
  tiers.declines().show_in(graph);
}

void require_backends(const Graph& graph, const std::vector<std::string>& names) {
  std::string list;
  list_strays(graph, names, list);
  if (!list.empty()) unsupported("strict is set, and steps fall outside the backends:{}", list);
}

}  // namespace tenon::core
