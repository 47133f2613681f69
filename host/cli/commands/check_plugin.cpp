// `tenon check-plugin`: tests every kernel of a plugin against `reference` and against its
// contract.
#include <sched.h>
#include <nlohmann/json.hpp>

#include "cli/check/campaign.hpp"
#include "cli/commands/commands.hpp"
#include "cli/data/test_case.hpp"
#include "cli/failure.hpp"
#include "cli/model_flags.hpp"

namespace tenon::cli {
namespace {

/// These go to the library, and into the command that replays a failure.
FlagGroup loading_flags() {
  return {"Loading models",
          {
              {"option", "BACKEND.KEY=VALUE", "an option of one backend", true},
              {"threads", "N", "the default is 3 for checking and 1 for timing"},
              plugin_dir_flag,
              {"cache-dir", "DIR", "a store that outlives each model; the default is none"},
              {"verbose,v", nullptr, "print all of the library's notices"},
          }};
}

int64_t usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

Isolation read_isolation(const Arguments& arguments) {
  // Each process may hold a context on a GPU.
  const int64_t usual_jobs = std::min<int64_t>(usable_cpus(), 8);
  return {static_cast<size_t>(arguments.integer("jobs", 1).value_or(usual_jobs)),
          arguments.real("timeout").value_or(Isolation().timeout), arguments.has("in-process")};
}

/// With no kernel named, a replay is of a whole case, as the host would run it.
void read_cases(const Arguments& arguments, CheckSettings& settings) {
  settings.cases = list_cases(arguments.texts("cases"));
  const std::optional<std::string> replay = arguments.text("replay");
  if (!replay) return;
  if (!settings.cases.empty()) wrong_call("--replay and --cases exclude each other");
  settings.measures_speed = false;
  if (!settings.kernels.empty()) {
    settings.replay = *replay;
  } else {
    settings.cases = {*replay};
    settings.checks_cases_alone = true;
  }
}

CheckSettings read_settings(const Arguments& arguments) {
  CheckSettings settings{.library = arguments.operands()[0],
                         .backend_options = arguments.texts("option"),
                         .threads = arguments.integer("threads", 1),
                         .backends = arguments.texts("backend"),
                         .kernels = arguments.texts("kernel"),
                         .measures_speed = !arguments.has("no-timing"),
                         .isolation = read_isolation(arguments)};
  settings.user_options = [&arguments] {
    Options options = model_options(arguments);
    options.set("cache-dir", arguments.text("cache-dir").value_or(""));
    return options;
  };
  settings.user_options();  // a malformed flag is a wrong call, not a finding
  settings.seed = static_cast<uint64_t>(arguments.integer("seed", 0).value_or(0));
  settings.count = static_cast<size_t>(arguments.integer("count", 1).value_or(settings.count));
  const std::string effort = arguments.choice("candidates", {"off", "fast", "exhaustive"});
  if (effort == "off") settings.candidates = TENON_TUNE_OFF;
  if (effort == "fast") settings.candidates = TENON_TUNE_FAST;
  if (const auto folder = arguments.text("output")) settings.failures = *folder;
  read_cases(arguments, settings);
  settings.command = {"tenon", "check-plugin", settings.library};
  for (const Flag& flag : loading_flags().flags) {
    for (const std::string& value : arguments.texts(flag.name)) {
      settings.command.insert(settings.command.end(), {sdk::text("--", flag.name), value});
    }
  }
  return settings;
}

int check_library(const Arguments& arguments) {
  const Json report = check_plugin(read_settings(arguments));
  arguments.has("json") ? print_json(report) : print_check_report(report);
  const bool has_gaps = arguments.has("require-all") && report["unchecked"] != 0;
  return report["failed"] != 0 || has_gaps ? exit_failure : exit_success;
}

}  // namespace

Command check_plugin_command() {
  const FlagGroup what{
      "What is checked",
      {
          {"cases", "DIR", "also these ONNX test-case folders, for own ops or whole models", true},
          {"backend", "NAME", "only this backend", true},
          {"kernel", "NAME", "only the kernels of this op, name or id", true},
          {"count", "N", "generated cases for each kernel; the default is 24"},
          {"seed", "N", "for the generated cases; the default is 0"},
          {"candidates", "EFFORT",
           "off, fast or exhaustive (the default): which tuning candidates"},
          {"replay", "DIR", "only this case"},
          {"require-all", nullptr, "fail if anything is left unchecked"},
          {"no-timing", nullptr, "do not measure speed"},
      }};
  const FlagGroup how{
      "Running and reporting",
      {
          {"jobs,j", "N", "processes at once; the default is one for each CPU, up to 8"},
          {"timeout", "SECONDS", "a longer wait is a hang; the default is 60"},
          {"in-process", nullptr, "start no child processes, for a debugger"},
          {"output,o", "DIR", "where failing cases are saved; the default is failed-cases"},
          {"json", nullptr, "print JSON"},
      }};
  return {"check-plugin",
          "LIBRARY",
          "Test a plugin's kernels against `reference` and against their contract",
          {what, how, loading_flags()},
          check_library};
}

}  // namespace tenon::cli
