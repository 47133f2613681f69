// Recognises files that are often given in place of a model.
#pragma once

#include <string_view>

namespace tenon::core {

/// Throws if the bytes are none, or are of a known kind that Tenon cannot read.
void refuse_foreign_file(std::string_view bytes);

/// What Git leaves in place of a large file that it has not fetched.
bool is_git_lfs_pointer(std::string_view bytes);

}  // namespace tenon::core
