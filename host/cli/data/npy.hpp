// NumPy's .npy files.
#pragma once

#include "cli/data/array.hpp"

namespace tenon::cli {

bool is_npy(std::string_view bytes);

/// Takes versions 1 to 3, either byte order, and C or Fortran order.
Array parse_npy(std::string_view bytes);

/// NumPy has no bfloat16, so that is written as float32.
void write_npy(const std::string& path, const Array& array);

}  // namespace tenon::cli
