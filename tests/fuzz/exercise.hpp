// Takes a model that may be hostile through loading, planning and runs.
#pragma once

#include <tenon/tenon.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::fuzz {

/// An input's elements.
struct Feed {
  tenon_dtype dtype;
  std::vector<int64_t> dims;
  std::vector<std::byte> bytes;
};

using Feeds = std::map<std::string, Feed, std::less<>>;
using Setting = std::map<std::string, std::string>;
using Load = std::function<tenon_status(const tenon_options*, tenon_model**)>;

/// Aborts, with Tenon's latest error.
[[noreturn]] void report(const char* fault);

/// The backends, precisions and other options that are tried. The usual ones come more than once.
const std::vector<Setting>& settings();

/// Inputs without a feed get numbers that `seed` decides. Any failure is fine but one that Tenon
/// calls its own fault or a plugin's, which aborts. Returns whether a run succeeded.
bool exercise(const Load& load, const Setting& setting, const Feeds& feeds, uint64_t seed);

}  // namespace tenon::fuzz
