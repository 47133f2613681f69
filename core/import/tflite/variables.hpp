// The variables of a model, which become states that a session carries from run to run.
#pragma once

#include <map>

#include "core/import/import.hpp"

namespace tenon::core::tflite {

class Variables {
 public:
  /// By name: the value of each variable that the operators so far have written.
  using Written = std::map<std::string, ValuePtr>;

  /// While this is set, what is written is a variable's value before the first run.
  void set_initialising(bool is_initialising) { is_initialising_ = is_initialising; }
  bool has(const std::string& name) const { return states_.contains(name); }
  void declare(const std::string& name, const TensorPtr& initial);

  /// Throws if it has never been given a value.
  ValuePtr read(const std::string& name) const;
  void write(const std::string& name, const ValuePtr& value);

  /// Control flow sets these aside while it reads a body.
  Written& written() { return written_; }

  /// Gives the model an input and an output for each variable that a run writes. The others become
  /// constants.
  void add_states(ImportedModel& model) const;

 private:
  struct State {
    ValuePtr input;     // its value as a run starts
    TensorPtr initial;  // null for zeros
  };

  std::map<std::string, State> states_;
  Written written_;
  bool is_initialising_ = false;
};

}  // namespace tenon::core::tflite
