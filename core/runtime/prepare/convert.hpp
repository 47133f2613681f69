// Saves a model as a .tenon file.
#pragma once

#include "core/options.hpp"

namespace tenon::core {

/// With `prepare`, the file also gets all that the store is given or asked for while the model is
/// loaded with these options and planned at its hint shapes.
void convert(const std::string& source, const std::string& target, const Options& options,
             bool prepare);

}  // namespace tenon::core
