// What `tenon check-plugin` was asked to do.
#pragma once

#include <tenon/ext/tune.h>
#include <tenon/tenon.hpp>

#include <filesystem>
#include <functional>
#include <optional>

namespace tenon::cli {

/// How checks are kept apart from the command and from one another.
struct Isolation {
  size_t jobs = 1;
  double timeout = 60;  // seconds without progress
  bool in_process = false;
};

struct CheckSettings {
  /// The user's options with the library named first, on these backends and threads.
  Options options(const std::string& names, size_t default_threads) const {
    Options result = user_options();
    result.set("plugin", library).set("backends", names);
    result.set("threads", std::to_string(threads.value_or(default_threads)));
    return result;
  }

  std::string library;
  std::function<Options()> user_options;
  std::vector<std::string> backend_options;  // "backend.key=value"
  std::optional<size_t> threads;

  /// Empty lists select all.
  std::vector<std::string> backends;
  std::vector<std::string> kernels;
  std::vector<std::filesystem::path> cases;
  /// A case that the selected kernels get in place of generated ones.
  std::optional<std::filesystem::path> replay;
  bool checks_cases_alone = false;

  uint64_t seed = 0;
  size_t count = 24;
  tenon_tune_effort candidates = TENON_TUNE_EXHAUSTIVE;
  bool measures_speed = true;
  Isolation isolation;
  std::filesystem::path failures = "failed-cases";
  /// The words that start a command line with the same library and options.
  std::vector<std::string> command;
};

}  // namespace tenon::cli
