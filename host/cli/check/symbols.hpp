// The audit of a plugin's dynamic symbols.
#pragma once

#include <string>

namespace tenon::cli {

/// Throws if the library exports anything but its entry point, or needs a symbol of Tenon's.
/// Returns how many weak symbols of the C++ standard library it exports, which are let pass.
size_t audit_symbols(const std::string& library);

}  // namespace tenon::cli
