// Decides who runs each node of a graph and its bodies, and in which format.
#pragma once

#include "core/ops/builder.hpp"
#include "core/schedule/tiers.hpp"

namespace tenon::core {

struct ScheduleOptions {
  bool fuse = true;
  bool resident = false;
  size_t state_count = 0;  // the last outputs, which feed the last inputs
};

/// Takes the steps below, in their order. Afterwards every node has an assignment with one choice.
void schedule(Graph& graph, Workspace& workspace, const Tiers& tiers, ScheduleOptions options);

/// Gives each node to the first tier that takes it or its whole lowering, lowering it as needed.
/// Nodes that have a kernel keep it. Throws a list of all the nodes that nobody takes.
void assign_backends(Graph& graph, Workspace& workspace, const Tiers& tiers);

/// Finds the arithmetic that shapes depend on, or that depends on shapes alone, and hands it to the
/// last resort to be done once for each plan.
void mark_shape_steps(Graph& graph, const Tiers& tiers);

/// Replaces the nodes that creators support as parts by Subgraph nodes. Returns false if some were
/// given back instead; then these three steps are taken again.
bool form_partitions(Graph& graph, const Tiers& tiers);

/// Gives back to the host the work between its steps that a device would not repay.
void remove_islands(Graph& graph, const Tiers& tiers);

/// Merges chains of Elementwise nodes, then makes them epilogues of their producers.
void fuse_expressions(Graph& graph, const Tiers& tiers);

/// Replaces sets of nodes by the Subgraph kernels that claim them and cost less.
void claim_subgraphs(Graph& graph, const Tiers& tiers);

/// Adds the copies to and from devices. The graph's inputs and outputs are on the host, unless they
/// are to be resident. A state lives where its output is made. Copies are plain.
void place_transfers(Graph& graph, ScheduleOptions options);

/// The node that copies a value to a device or, if that is null, to the host.
Node make_transfer(const ValuePtr& source, const Device* device);
/// In nanoseconds: a wait for the device, and a copy over PCI Express.
double transfer_cost(const Value& value);

/// Picks one offer for each node, so that the sum of their costs and of the conversions between
/// them is least, and adds those conversions.
void choose_formats(Graph& graph, const Tiers& tiers);

/// Throws a list of the nodes that run on other backends than these, shape arithmetic aside.
void require_backends(const Graph& graph, const std::vector<std::string>& names);

}  // namespace tenon::core
