// The commands, one to a file.
#pragma once

#include "cli/arguments.hpp"

namespace tenon::cli {

Command run_command();
Command bench_command();
Command verify_command();
Command explain_command();
Command diff_command();
Command plugins_command();
Command check_plugin_command();
Command convert_command();
Command quantize_command();
Command new_plugin_command();

}  // namespace tenon::cli
