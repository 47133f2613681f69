// Parses options from text.
#include "core/options.hpp"

#include <charconv>

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// One option's text, and the ways to read it.
struct Setting {
  [[noreturn]] void reject(std::string_view expected) const {
    fail(TENON_ERROR_INVALID_ARGUMENT, "the option {} is \"{}\" but must be {}", key, text,
         expected);
  }

  uint64_t number(std::string_view digits, uint64_t most, std::string_view expected) const {
    uint64_t value = 0;
    const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), value);
    if (failure != std::errc() || end != digits.end() || value > most) reject(expected);
    return value;
  }

  template <class T>
  T choice(std::initializer_list<std::pair<std::string_view, T>> words) const {
    std::string expected;
    for (const auto& [word, value] : words) {
      if (word == text) return value;
      expected += sdk::text(expected.empty() ? "one of " : ", ", word);
    }
    reject(expected);
  }

  bool flag() const { return choice<bool>({{"true", true}, {"false", false}}); }

  std::string name() const {
    if (text.empty()) reject("a name");
    return std::string(text);
  }

  std::string_view key;
  std::string_view text;
};

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::vector<std::string> parse_backends(const Setting& setting) {
  std::vector<std::string> names = split(setting.text, ',');
  for (const std::string& name : names) {
    if (name.empty()) setting.reject("names with commas between them, such as bolt,cpu");
  }
  return names;
}

void parse_shape(const Setting& setting, std::map<std::string, Dims>& shapes) {
  constexpr std::string_view expected = "an input and its dimensions, such as image=1x3x224x224";
  const size_t equals = setting.text.rfind('=');
  if (equals == 0 || equals == std::string_view::npos) setting.reject(expected);
  const std::string_view listed = setting.text.substr(equals + 1);
  Dims dims;
  for (const std::string& part : listed.empty() ? std::vector<std::string>() : split(listed, 'x')) {
    dims.push_back(static_cast<int64_t>(setting.number(part, INT64_MAX, expected)));
  }
  shapes[std::string(setting.text.substr(0, equals))] = std::move(dims);
}

/// "none" is the highest that a limit can be.
size_t parse_limit(const Setting& setting, size_t highest) {
  if (setting.text == "none") return highest;
  const std::string range = highest == SIZE_MAX ? "" : fmt::format(" up to {}", highest);
  return setting.number(setting.text, highest, fmt::format("a whole number{}, or none", range));
}

size_t parse_bytes(const Setting& setting) {
  if (setting.text == "none") return SIZE_MAX;
  std::string_view digits = setting.text;
  const size_t unit = std::string_view("KMGT").find(digits.empty() ? '0' : digits.back());
  const size_t shift = unit == std::string_view::npos ? 0 : 10 * (unit + 1);
  if (shift != 0) digits.remove_suffix(1);
  return setting.number(digits, SIZE_MAX >> shift, "a size, such as 512M or 4G, or none") << shift;
}

/// False if the key is no limit's.
bool set_limit(const Setting& setting, Limits& limits) {
  if (setting.key == "max-rank") {
    limits.rank = parse_limit(setting, Limits::highest_rank);
  } else if (setting.key == "max-nesting") {
    limits.nesting = parse_limit(setting, Limits::highest_nesting);
  } else if (setting.key == "max-nodes") {
    limits.nodes = parse_limit(setting, Limits::highest_nodes);
  } else if (setting.key == "max-trips") {
    limits.trips = parse_limit(setting, SIZE_MAX);
  } else if (setting.key == "max-memory") {
    limits.memory = parse_bytes(setting);
  } else {
    return false;
  }
  return true;
}

}  // namespace

void Options::set(std::string_view key, std::string_view text) {
  const Setting setting{key, text};
  if (key == "backends") {
    backends = parse_backends(setting);
  } else if (key == "strict") {
    strict = setting.flag();
  } else if (key == "threads") {
    threads = setting.number(text, most_threads, fmt::format("from 0 to {}", most_threads));
  } else if (key == "precision") {
    precision = setting.choice<DType>(
        {{"fp32", TENON_FLOAT32}, {"fp16", TENON_FLOAT16}, {"bf16", TENON_BFLOAT16}});
  } else if (key == "shape") {
    parse_shape(setting, shapes);
  } else if (key == "plugin") {
    plugins.files.push_back(setting.name());
  } else if (key == "plugin-dir") {
    plugins.folders.push_back(setting.name());
  } else if (key == "discover") {
    plugins.discover = setting.flag();
  } else if (key == "cache-dir") {
    cache_folder = text;
  } else if (key == "tune") {
    tune = setting.choice<tenon_tune_effort>({{"off", TENON_TUNE_OFF},
                                              {"fast", TENON_TUNE_FAST},
                                              {"exhaustive", TENON_TUNE_EXHAUSTIVE}});
  } else if (key == "prepared") {
    prepared = setting.choice<PreparedUse>({{"auto", PreparedUse::automatic},
                                            {"check", PreparedUse::check},
                                            {"trust", PreparedUse::trust},
                                            {"ignore", PreparedUse::ignore}});
  } else if (key == "simplify") {
    simplify = setting.flag();
  } else if (key == "signature") {
    signature = setting.name();
  } else if (key == "tap") {
    taps.push_back(setting.name());
  } else if (key == "option") {
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos || text.find('.') > equals) {
      setting.reject("a backend's key and a value, such as opencl.device=1");
    }
    backend_options[std::string(text.substr(0, equals))] = text.substr(equals + 1);
  } else if (key == "resident") {
    resident = setting.flag();
  } else if (key == "carry") {
    if (text != "auto" && text.find('=') == std::string_view::npos) {
      setting.reject("auto, or an output and an input, such as hn=h0 or present.*=past.*");
    }
    carry.emplace_back(text);
  } else if (key == "seed") {
    seed = setting.number(text, UINT64_MAX, "a whole number");
  } else if (!set_limit(setting, limits)) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "there is no option \"{}\"", key);
  }
}

}  // namespace tenon::core
