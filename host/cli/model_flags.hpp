// The flags that say how a model is loaded.
#pragma once

#include <tenon/tenon.hpp>

#include "cli/arguments.hpp"

namespace tenon::cli {

constexpr Flag plugin_flag{"plugin", "FILE", "load this plugin before any other", true};
constexpr Flag no_discovery_flag{"no-discovery", nullptr, "use only --plugin and --plugin-dir"};
constexpr Flag plugin_dir_flag{"plugin-dir", "DIR", "look for plugins here first", true};

FlagGroup model_flags();

/// The library's options for whichever of those flags were given, with its notices sent to stderr.
Options model_options(const Arguments& arguments);

}  // namespace tenon::cli
