// Recognises files that are often given in place of a model.
#pragma once

#include <string_view>

namespace tenon::core {

/// Throws if the bytes are none, or are of a known kind that Tenon cannot read.
void refuse_foreign_file(std::string_view bytes);

/// Throws if the bytes are what a failed download leaves: a Git LFS pointer or a web page. `wanted`
/// is "the model" or "the data".
void refuse_placeholder(std::string_view bytes, std::string_view wanted);

/// "a PNG image", by its signature; empty for any other file.
std::string_view describe_foreign_file(std::string_view bytes);

}  // namespace tenon::core
