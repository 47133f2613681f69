// Keeps a model's names from cutting a C string short, or from steering a terminal.
#pragma once

#include <string>

namespace tenon::core {

/// Writes each NUL as \x00.
void spell_out_nuls(std::string& text);
/// The same for every control character but a newline.
void spell_out_controls(std::string& text);

}  // namespace tenon::core
