// How a model is to be loaded and run.
#pragma once

#include <tenon/ext/tune.h>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/graph/tensor.hpp"

namespace tenon::core {

using Log = std::function<void(tenon_log_level, const std::string&)>;
using Progress = std::function<void(size_t done, size_t total)>;

/// tenon.h describes each under its key.
struct Options {
  /// Sets one option from its key and text. Throws if either is wrong.
  void set(std::string_view key, std::string_view text);

  std::vector<std::string> backends;
  bool strict = false;
  size_t threads = 0;
  DType precision = TENON_FLOAT32;
  std::map<std::string, Dims> shapes;
  std::vector<std::string> plugin_folders;
  std::string cache_folder;
  tenon_tune_effort tune = TENON_TUNE_OFF;
  bool simplify = true;
  std::vector<std::string> taps;
  std::map<std::string, std::string, std::less<>> backend_options;  // by "backend.key"
  bool resident = false;
  uint64_t seed = 0;
  Log log = [](tenon_log_level, const std::string&) {};
  Progress progress = [](size_t, size_t) {};
};

}  // namespace tenon::core
