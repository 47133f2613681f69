// Finds the outputs that are to be fed back as inputs, and the shapes at which they start.
#pragma once

#include "core/import/import.hpp"

namespace tenon::core {

/// Pairs outputs with inputs by the values of the option `carry`. The pairs become the last inputs
/// and the last outputs of the model, in one order. Returns how many there are.
size_t set_states_apart(ImportedModel& model, const std::vector<std::string>& wishes);

/// A dimension of a state before the first run: a number, or a dimension of an input.
struct FirstDim {
  int64_t number = 0;
  std::optional<size_t> input = std::nullopt;
  size_t axis = 0;
};

/// Nothing if the state's rank is not known.
using FirstShape = std::optional<std::vector<FirstDim>>;

/// One for each state. `hints` are the likeliest shapes that the application has given.
std::vector<FirstShape> first_shapes(const ImportedModel& model, size_t state_count,
                                     const std::map<std::string, Dims>& hints);

}  // namespace tenon::core
