// Prints a classifier's best classes.
#pragma once

#include "cli/arguments.hpp"
#include "cli/data/array.hpp"

namespace tenon::cli {

FlagGroup class_flags();

struct ClassRequest {
  size_t top;
  bool takes_softmax;
  std::optional<std::string> label_file;
};

/// What those flags ask for, if anything.
std::optional<ClassRequest> class_request(const Arguments& arguments);

/// Of each row of `scores`.
void print_top_classes(const Array& scores, const tenon_port& port, const ClassRequest& request);

}  // namespace tenon::cli
