// Gives a model's inputs the shapes that its user expects.
#pragma once

#include "core/import/import.hpp"

namespace tenon::core {

/// Sets the hints of `model.graph.inputs`, before any node reads them. A named dimension that one
/// hint gives is also the guess for the dimensions of that name in inputs that have no hint.
void apply_hints(ImportedModel& model, const std::map<std::string, Dims>& hints);

}  // namespace tenon::core
