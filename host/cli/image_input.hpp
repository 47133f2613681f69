// Turns a picture into the tensor that a model's input wants.
#pragma once

#include "cli/arguments.hpp"
#include "cli/data/array.hpp"

namespace tenon::cli {

FlagGroup image_flags();

/// `file` holds a PNG or JPEG picture.
Array image_input(std::string_view file, const tenon_port& port, const Arguments& arguments);

}  // namespace tenon::cli
