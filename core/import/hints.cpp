// Checks hint shapes against the inputs that a file declares.
#include "core/import/hints.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/error.hpp"

namespace tenon::core {
namespace {

[[noreturn]] void refuse_hint(const std::vector<Port>& inputs, const std::string& name) {
  std::string names;
  for (const Port& input : inputs) {
    names += fmt::format(R"({}"{}")", names.empty() ? "" : ", ", input.name);
  }
  fail(TENON_ERROR_INVALID_ARGUMENT, R"(a shape is given for "{}", but the model's inputs are {})",
       name, names.empty() ? "none" : names);
}

void check_hint(const Value& input, const Dims& dims) {
  const Shape hint = to_shape(dims);
  const Shape& declared = input.facts.shape;
  const bool fits = std::equal(hint.begin(), hint.end(), declared.begin(), declared.end(),
                               [](Dim a, Dim b) { return !conflict(a, b); });
  if (input.facts.ranked && !fits) {
    fail(TENON_ERROR_INVALID_ARGUMENT, R"(the shape {} is given for "{}", which must be {})",
         to_string(hint), input.name, to_string(declared));
  }
  try {
    checked_byte_size(input.dtype(), dims);
  } catch (const Error& error) {
    fail(TENON_ERROR_INVALID_ARGUMENT, R"(input "{}": {})", input.name, error.what());
  }
}

}  // namespace

void apply_hints(ImportedModel& model, const std::map<std::string, Dims>& hints) {
  std::unordered_map<std::string_view, size_t> numbers;
  for (size_t i = 0; i < model.inputs.size(); ++i) numbers.emplace(model.inputs[i].name, i);
  std::map<std::string, int64_t> named_dims;
  for (const auto& [name, dims] : hints) {
    if (!numbers.contains(name)) refuse_hint(model.inputs, name);
    const size_t index = numbers.at(name);
    Value& input = *model.graph.inputs[index];
    check_hint(input, dims);
    input.hint = Facts::of(input.dtype(), to_shape(dims));
    const std::vector<std::string>& dim_names = model.inputs[index].dim_names;
    for (size_t axis = 0; axis < dim_names.size(); ++axis) {
      if (!dim_names[axis].empty()) named_dims.emplace(dim_names[axis], dims[axis]);
    }
  }
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    const Port& port = model.inputs[index];
    if (hints.contains(port.name)) continue;
    for (size_t axis = 0; axis < port.dim_names.size(); ++axis) {
      const auto found = named_dims.find(port.dim_names[axis]);
      const bool is_open = !model.graph.inputs[index]->facts.shape[axis].known();
      if (found != named_dims.end() && is_open)
        model.graph.inputs[index]->hint.shape[axis] = found->second;
    }
    bound_sizes(*model.graph.inputs[index]);
  }
}

}  // namespace tenon::core
