// The flags that say how a model is loaded. The library checks their values.
#include "cli/model_flags.hpp"

#include <cstdio>
#include <cstdlib>

#include "cli/output.hpp"

namespace tenon::cli {
namespace {

/// As the XDG specification has it, a relative path counts as none.
std::optional<std::string> folder_from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || value[0] != '/') return std::nullopt;
  return value;
}

std::optional<std::string> default_cache_dir() {
  if (const auto cache = folder_from_environment("XDG_CACHE_HOME")) return *cache + "/tenon";
  if (const auto home = folder_from_environment("HOME")) return *home + "/.cache/tenon";
  return std::nullopt;
}

/// A bar on a terminal, and otherwise one line at the end.
void show_tuning(size_t done, size_t total) {
  if (!show_progress("tuning", done, total) && done == total) {
    std::fprintf(stderr, "tenon: tuned %zu steps\n", total);
  }
}

}  // namespace

FlagGroup model_flags() {
  return {
      "Loading the model",
      {
          {"backends", "A,B", "backends in order of preference; the CPU's follow"},
          {"strict", nullptr, "fail if a step needs a backend outside --backends"},
          {"threads", "N", "the default is one for each CPU that the process may use"},
          {"precision", "P", "fp32 (the default), fp16 or bf16"},
          {"shape", "NAME=1x3x224x224", "the likeliest shape of an input", true},
          plugin_flag,
          plugin_dir_flag,
          no_discovery_flag,
          {"cache-dir", "DIR", "for tuning results; the default is $XDG_CACHE_HOME/tenon"},
          {"tune", "EFFORT", "off (the default), fast or exhaustive"},
          {"prepared", "USE", "of a prepared .tenon file: auto, check, trust or ignore"},
          {"option", "BACKEND.KEY=VALUE", "an option of one backend", true},
          {"resident", nullptr, "keep inputs and outputs on the device"},
          {"carry", "OUTPUT=INPUT", "feed an output to the next run; auto finds the usual", true},
          {"no-simplify", nullptr, "run the graph as it was imported"},
          {"signature", "KEY", "the entry point of a TFLite model, with its names"},
          {"tap", "NAME", "make an intermediate value a further output", true},
          {"seed", "N", "for random ops that have no seed of their own"},
          {"max-rank", "N", "the most axes of a tensor; the default is 16"},
          {"max-nesting", "N", "of branches, loops and functions; the default is 48"},
          {"max-nodes", "N", "after inlining and lowering; the default is 1000000"},
          {"max-trips", "N", "of all loops in one run; the default is 250000"},
          {"max-memory", "SIZE", "such as 512M or 4G; the default is 3/4 of the machine's"},
          {"verbose,v", nullptr, "print all of the library's notices"},
      }};
}

Options model_options(const Arguments& arguments) {
  Options options;
  if (const auto folder = default_cache_dir()) options.set("cache-dir", *folder);
  for (const Flag& flag : model_flags().flags) {
    for (const std::string& value : arguments.texts(flag.name)) options.set(flag.name, value);
  }
  if (arguments.has("strict")) options.set("strict", "true");
  if (arguments.has("resident")) options.set("resident", "true");
  if (arguments.has("no-discovery")) options.set("discover", "false");
  if (arguments.has("no-simplify")) options.set("simplify", "false");
  options.set_log([verbose = arguments.has("verbose")](tenon_log_level level, auto text) {
    if (verbose || level >= TENON_LOG_WARNING) notice(text);
  });
  options.set_progress(show_tuning);
  return options;
}

}  // namespace tenon::cli
