// All the checks of one plugin, from a process that never loads it.
#pragma once

#include "cli/check/settings.hpp"
#include "cli/output.hpp"

namespace tenon::cli {

/// The report, as docs/checking-plugins.md gives it for --json.
Json check_plugin(const CheckSettings& settings);

/// As a table, and a last line of counts.
void print_check_report(const Json& report);

}  // namespace tenon::cli
