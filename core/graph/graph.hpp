// A model as nodes that read and make values.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/graph/attributes.hpp"
#include "core/graph/facts.hpp"

namespace tenon::core {

struct Op;
struct Graph;
struct Assignment;
struct QuantisedOperands;
class Device;

/// A graph input, a constant, or the output of one node. It lives while something uses it.
struct Value {
  /// Two values of one name, even in differently simplified graphs, hold the same elements.
  std::string name;
  Facts facts;  // true in every run
  Facts hint;   // at the hint shapes: always static for a tensor
  Format format = TENON_FORMAT_PLAIN;
  const Device* device = nullptr;  // null in host memory

  DType dtype() const { return facts.dtype; }
  const TensorPtr& constant() const { return facts.constant; }
};

using ValuePtr = std::shared_ptr<Value>;
/// An omitted optional operand is null.
using Values = std::vector<ValuePtr>;

ValuePtr make_constant(TensorPtr tensor, std::string name = {});
/// A graph's input. Its hint is `facts` with a default for all that is unknown there.
ValuePtr make_input(Facts facts, std::string name = {});
/// Makes facts static by guessing the rest.
Facts complete_hint(Facts facts);
/// Throws if the dimensions that are known are too large for any memory. If only the guessed ones
/// are, they become 1. Either way no product of a value's dimensions then overflows.
void bound_sizes(Value& value);

/// The last instruction gives the result.
using Expression = std::vector<tenon_instruction>;

struct Node {
  const Op* op = nullptr;
  std::string name;
  std::string sources;  // the model's ops that it stands for: "Conv+Add+Relu"
  Attributes attributes;
  Values inputs;
  Values outputs;
  Expression expression;  // Elementwise's own, or another op's epilogue
  std::shared_ptr<const QuantisedOperands> quantised;  // null if all stand for themselves

  /// The branches, loop body or parts. Each is closed: what it needs from outside, but for
  /// constants, are its last `capture_count` inputs, which are also the last inputs of this node.
  std::vector<Graph> bodies;
  size_t capture_count = 0;

  /// In a body, the error of a shape rule that refuses it; else null. It is then shown to no
  /// rewrite and no kernel, and a run that reaches it fails.
  std::shared_ptr<const Error> misfit;
  /// Who can run it; set by the scheduler.
  std::shared_ptr<const Assignment> assignment;

  bool is(std::string_view op_name) const;
  bool has_lowering() const;
  /// Null if it is omitted.
  ValuePtr input(size_t i) const { return i < inputs.size() ? inputs[i] : nullptr; }
  bool has_output(size_t i) const { return i < outputs.size() && outputs[i] != nullptr; }
  /// `node "pool3" (MaxPool)`
  std::string describe() const;
};

struct Graph {
  Values inputs;
  Values outputs;           // may repeat, and may be inputs or constants
  std::vector<Node> nodes;  // each after those whose outputs it reads
};

}  // namespace tenon::core
