// Adds nodes to a graph, checking each and inferring what it makes.
#pragma once

#include <functional>
#include <optional>

#include "core/graph/graph.hpp"

namespace tenon::core {

/// What all the graphs of one model share while it is compiled.
struct Workspace {
  Broadcaster broadcaster;
  /// Computes the outputs of a node whose inputs are constants; may decline. May be empty.
  std::function<std::optional<Values>(const Node&)> fold;
  /// How many bodies enclose the graph in hand. A body may never run, so shapes that do not fit
  /// there are an error only when a plan reaches them.
  int depth = 0;
  /// While kernels may yet take weights as integers, `fold` leaves their DequantizeLinear alone.
  bool keeps_quantised_weights = true;
};

/// Counts as one more enclosing body while it lives.
class InBody {
 public:
  explicit InBody(Workspace& workspace) : workspace_(&workspace) { ++workspace.depth; }
  InBody(const InBody&) = delete;
  InBody& operator=(const InBody&) = delete;
  ~InBody() { --workspace_->depth; }

 private:
  Workspace* workspace_;
};

class Builder {
 public:
  Builder(Graph& graph, Workspace& workspace) : graph_(&graph), workspace_(&workspace) {}

  Workspace& workspace() const { return *workspace_; }

  /// The model's node that the following ones stand for; it names them, and their errors.
  void set_origin(std::string name, std::string sources);

  /// A built-in op with one output. Like every `add`, it may give back a constant or another
  /// existing value and add nothing.
  ValuePtr add(std::string_view op, Values inputs, Attributes attributes = {});
  Values add_many(std::string_view op, Values inputs, Attributes attributes, size_t output_count);

  /// Any node. It has a new Value, which may have a name, for each output that is wanted. Its
  /// bodies may read values of enclosing graphs: they are closed here.
  Values add(Node node);

  /// Adds the node's lowering and returns the values that stand for its outputs.
  Values lower(const Node& node);
  /// Adds copies of a closed graph's nodes, reading `inputs`, and returns its outputs.
  Values splice(const Graph& graph, const Values& inputs);

  /// Builds a body for a control-flow node. `build` gets its inputs, which have the given facts,
  /// may read any value in scope here, and returns its outputs.
  Graph body(const std::vector<Facts>& inputs,
             const std::function<Values(Builder&, const Values&)>& build) const;

  /// Constants: an int64 list, an int64 scalar, and a scalar of any dtype.
  static ValuePtr integers(const Dims& numbers);
  static ValuePtr integer(int64_t number);
  static ValuePtr scalar(DType dtype, double number);

 private:
  Values add_checked(Node node);

  Graph* graph_;
  Workspace* workspace_;
  std::string name_;
  std::string sources_;
};

/// Outputs for a node that is being made.
Values new_values(size_t count);

}  // namespace tenon::core
