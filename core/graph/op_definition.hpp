// The definition of an op: its operands and attributes, its rules, and what it lowers to.
#pragma once

#include <functional>
#include <optional>

#include "core/graph/graph.hpp"

namespace tenon::core {

class Builder;
class RuleContext;
struct Region;
struct Workspace;

/// From `least` operands, which must be present, to `most`, of which the others may be omitted.
struct Arity {
  static constexpr size_t many = SIZE_MAX;

  size_t least = 1;
  size_t most = 1;
};

/// Written with designated initialisers. An op runs in one of four ways: a kernel claims its name;
/// it has `regions` and runs as a Raster; it has `lower`; or the core runs it (`run_by_core`).
struct Op {
  std::string name;
  Arity inputs;
  Arity outputs;
  /// An attribute that is named in neither of these two is an error.
  Attributes defaults;
  std::vector<std::string> other_attributes;

  /// The inputs on whose values the outputs' shapes, or the regions, depend.
  uint64_t shaping_inputs = 0;
  /// `shapes` gives upper bounds when a plan is made, and the kernel the real shapes. When the
  /// model loads it must give symbols for those: see RuleContext::bound.
  bool data_dependent = false;
  /// Never folded or merged with its like.
  bool random = false;
  /// It reads its inputs' shapes alone, and `elements` gives its whole result.
  bool reads_only_shapes = false;
  /// `shapes` copes with inputs of unknown rank. Otherwise those leave the outputs' ranks unknown.
  bool takes_unranked = false;
  /// Lowered as soon as it is added, so that no graph holds it and no backend can claim it.
  bool always_lower = false;
  /// Control flow, sequences and optionals. No other op that stays in a graph takes a sequence.
  bool run_by_core = false;
  /// A plugin's op, whose attributes are its own business.
  bool custom = false;
  /// Its operands may be of the narrow dtypes, which every other built-in op refuses.
  bool takes_narrow = false;

  /// Checks the inputs' dtypes and sets the outputs'. Every output starts with input 0's.
  std::function<void(RuleContext&)> types;
  /// Checks everything else and sets the outputs' shapes. An op that has `lower` may leave out both
  /// rules, and gets the facts of its lowering; that is slow, so one that is worth a kernel has
  /// them.
  std::function<void(RuleContext&)> shapes;
  /// Follows shape arithmetic: the elements of output 0, or nothing. Called only when that is a
  /// small tensor of integers or bools.
  std::function<std::optional<Shape>(RuleContext&)> elements;
  /// The logical regions that make one output, which is not empty. Every dimension and shaping
  /// input is known, and `shapes` has run. They need not be canonical.
  std::function<std::vector<Region>(RuleContext&, size_t output)> regions;
  /// Builds the op from simpler ones and returns a value for each output that the node has. It may
  /// use the inputs' facts but not their hints, and must not read the outputs' facts.
  std::function<Values(Builder&, const Node&)> lower;
  /// For control flow, in place of the rules: passes facts and hints through the node's bodies to
  /// its outputs.
  std::function<void(Node&, Workspace&)> infer_bodies;
  /// The arithmetic of one run, with every dimension known. Without it, one for each output
  /// element.
  std::function<double(RuleContext&)> flops;
};

}  // namespace tenon::core
