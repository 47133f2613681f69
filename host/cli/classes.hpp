// Prints a classifier's best classes.
#pragma once

#include "cli/arguments.hpp"
#include "cli/data/array.hpp"

namespace tenon::cli {

FlagGroup class_flags();

/// Prints what those flags ask for, if anything, about each row of `scores`.
void print_top_classes(const Array& scores, const tenon_port& port, const Arguments& arguments);

}  // namespace tenon::cli
