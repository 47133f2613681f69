// Follows each variable's value through the operators.
#include "core/import/tflite/variables.hpp"

#include "core/error.hpp"
#include "core/graph/bodies.hpp"

namespace tenon::core::tflite {

void Variables::declare(const std::string& name, const TensorPtr& initial) {
  const Facts facts = Facts::of(initial->dtype(), to_shape(initial->dims()));
  State& state = states_[name];
  if (!state.input) state.input = make_input(facts, name);
  if (state.input->dtype() != facts.dtype || state.input->facts.shape != facts.shape) {
    unsupported(R"(the variable "{}" is initialised with two types)", name);
  }
  state.initial = initial;
}

ValuePtr Variables::read(const std::string& name) const {
  if (written_.contains(name)) return written_.at(name);
  if (!has(name)) invalid(R"(the variable "{}" is read before it has a value)", name);
  const State& state = states_.at(name);
  return is_initialising_ && state.initial ? make_constant(state.initial) : state.input;
}

void Variables::write(const std::string& name, const ValuePtr& value) {
  if (is_initialising_) {
    if (!value->constant()) unsupported(R"(the first value of "{}" is no constant)", name);
    return declare(name, value->constant());
  }
  if (!has(name)) {
    Facts facts{.dtype = value->dtype(), .ranked = value->facts.ranked};
    for (const Dim dim : value->facts.shape)
      facts.shape.push_back(dim.known() ? dim : Dim::unknown());
    states_[name].input = make_input(facts, name);
  }
  written_[name] = value;
}

void Variables::add_states(ImportedModel& model) const {
  Substitution constants;
  for (const auto& [name, state] : states_) {
    if (!written_.contains(name)) {
      if (!state.initial) invalid(R"(the variable "{}" is never given a value)", name);
      constants.set(state.input, make_constant(state.initial, name));
      continue;
    }
    const std::vector<std::string> unnamed_dims(state.input->facts.shape.size());
    const Port& next = model.outputs.emplace_back(Port{name + "/next", unnamed_dims});
    model.inputs.push_back(
        {.name = name, .dim_names = unnamed_dims, .fed_by = next.name, .initial = state.initial});
    model.graph.inputs.push_back(state.input);
    model.graph.outputs.push_back(written_.at(name));
  }
  constants.apply(model.graph);
}

}  // namespace tenon::core::tflite
