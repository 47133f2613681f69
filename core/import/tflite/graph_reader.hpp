// Builds the nodes of a subgraph, and of those that it calls.
#pragma once

#include <map>
#include <set>

#include "core/import/tflite/call.hpp"
#include "core/import/tflite/variables.hpp"

namespace tenon::core::tflite {

/// What the tensors of a subgraph hold in one reading of it.
class Scope {
 public:
  /// `prefix` starts the names of its nodes and values.
  Scope(const File& file, int64_t subgraph, std::string prefix);

  int64_t index() const { return index_; }
  const schema::Subgraph& subgraph() const { return *subgraph_; }
  Declared declared(int64_t tensor) const { return {*file_, *subgraph_, tensor}; }
  /// The file's name for a tensor, made unique.
  const std::string& name(const Declared& tensor);

  /// Null if nothing has made it yet.
  const Operand* find(int64_t tensor) const;
  void define(const Declared& tensor, Operand operand);

 private:
  const File* file_;
  int64_t index_;
  const schema::Subgraph* subgraph_;
  std::string prefix_;
  std::map<int64_t, Operand> operands_;
  std::map<int64_t, std::string> names_;
  std::set<std::string> taken_names_;
};

/// What a WHILE's body is known to change: an argument, by its number, or else a variable, by its
/// name. With each are the axes whose lengths change.
using LoopChanges = std::map<std::pair<size_t, std::string>, std::set<size_t>>;

/// The calls must have passed check_inlined_size, which bounds their depth and their count.
class GraphReader {
 public:
  GraphReader(const File& file, const ImportOptions& options) : file_(&file), options_(&options) {}

  const File& file() const { return *file_; }
  Variables& variables() { return variables_; }
  /// From all readings of the operator so far.
  LoopChanges& loop_changes(const schema::Operator& op) { return loop_changes_[&op]; }

  /// Adds the nodes of a subgraph whose inputs are defined.
  void read_operators(Scope& scope, Builder& builder);
  /// A tensor that an operator has made, or a constant or a variable.
  Operand read(Scope& scope, int64_t tensor);

  /// Adds the nodes of a subgraph that an operator calls. Returns its outputs, in the file's order.
  Operands call(const Call& caller, int64_t subgraph, Builder& builder, const Operands& arguments);

 private:
  void read_operator(const schema::Operator& op, const std::string& name, Scope& scope,
                     Builder& builder);
  Operand read_variable(Scope& scope, const Declared& tensor);

  const File* file_;
  const ImportOptions* options_;
  Variables variables_;
  std::map<std::pair<int64_t, int64_t>, ValuePtr> constants_;  // by subgraph and tensor
  std::map<const schema::Operator*, LoopChanges> loop_changes_;
};

}  // namespace tenon::core::tflite
