// Saves a model as a .tenon file.
#pragma once

#include "core/import/import.hpp"
#include "core/options.hpp"

namespace tenon::core {

/// Quantised weights stay as they are, and are folded when the file is loaded.
ImportedModel read_for_saving(const std::string& path, const Options& options);

/// With `prepare`, the file also gets all that the store is given or asked for while the model is
/// loaded with these options and planned at its hint shapes.
void save(ImportedModel model, const std::string& target, const Options& options, bool prepare);

/// Both of those.
void convert(const std::string& source, const std::string& target, const Options& options,
             bool prepare);

}  // namespace tenon::core
