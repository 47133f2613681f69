// ONNX files as trees.
#pragma once

#include "tree.hpp"

namespace tenon::fuzz {

/// Nothing if it is malformed. Fields that the importer does not read are left out.
std::optional<Field> parse_onnx(std::string_view file);
std::string write_onnx(const Field& model);

/// A message of a type in onnx_tree.cpp, with these fields and with empty lists.
Field onnx_table(std::string name, std::string type, std::vector<Field> fields = {});

}  // namespace tenon::fuzz
