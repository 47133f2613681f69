// How a model is to be loaded and run.
#pragma once

#include <tenon/ext/tune.h>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/graph/tensor.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core {

class Pool;

inline constexpr size_t most_threads = 1024;

using Log = std::function<void(tenon_log_level, const std::string&)>;
using Progress = std::function<void(size_t done, size_t total)>;

/// Where plugins come from, in this order.
struct PluginSources {
  std::vector<decltype(&tenon_plugin_entry)> entries;
  std::vector<std::string> files;
  std::vector<std::string> folders;
  // Those of a static library come here.
  bool discover = true;  // in TENON_PLUGIN_PATH, and beside the library
};

enum class PreparedUse : uint8_t { automatic, check, trust, ignore };

/// tenon.h describes each under its key.
struct Options {
  /// Sets one option from its key and text. Throws if either is wrong.
  void set(std::string_view key, std::string_view text);

  std::vector<std::string> backends;
  bool strict = false;
  size_t threads = 0;
  std::shared_ptr<Pool> pool;  // null for one of the model's own
  DType precision = TENON_FLOAT32;
  std::map<std::string, Dims> shapes;
  PluginSources plugins;
  std::string cache_folder;
  tenon_tune_effort tune = TENON_TUNE_OFF;
  PreparedUse prepared = PreparedUse::automatic;
  bool simplify = true;
  std::string signature;
  std::vector<std::string> taps;
  std::map<std::string, std::string, std::less<>> backend_options;  // by "backend.key"
  bool resident = false;
  std::vector<std::string> carry;
  uint64_t seed = 0;
  Limits limits;
  Log log = [](tenon_log_level, const std::string&) {};
  Progress progress = [](size_t, size_t) {};
};

}  // namespace tenon::core
