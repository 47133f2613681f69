// Reads the quantiser's settings from text.
#include "core/quantise/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/error.hpp"

namespace tenon::core::quantise {
namespace {

struct Setting {
  [[noreturn]] void refuse(std::string_view allowed) const {
    fail(TENON_ERROR_INVALID_ARGUMENT, "{} takes {}, not \"{}\"", key, allowed, text);
  }

  size_t choice(std::initializer_list<std::string_view> words) const {
    const auto* const found = std::ranges::find(words, text);
    if (found == words.end()) refuse(fmt::format("{}", fmt::join(words, " or ")));
    return static_cast<size_t>(found - words.begin());
  }

  template <class T, class Test>
  T number(std::string_view allowed, const Test& is_allowed) const {
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || !is_allowed(value)) {
      refuse(allowed);
    }
    return value;
  }

  std::string_view key;
  std::string_view text;
};

}  // namespace

void Settings::set(std::string_view key, std::string_view text) {
  const Setting given{key, text};
  if (key == "mode") {
    mode = static_cast<Mode>(given.choice({"static", "dynamic", "weights-int8", "weights-int4"}));
  } else if (key == "calibration") {
    calibration = static_cast<Calibration>(given.choice({"minmax", "percentile", "mse"}));
  } else if (key == "percentile") {
    percentile = given.number<double>("a number above 50 and up to 100",
                                      [](double share) { return share > 50 && share <= 100; });
  } else if (key == "block-size") {
    block_size = given.number<uint16_t>("a power of two from 16 to 1024", [](uint16_t size) {
      return std::has_single_bit(size) && size >= 16 && size <= 1024;
    });
  } else if (key == "round-inputs") {
    rounds_inputs = given.choice({"false", "true"}) == 1;
  } else if (key == "keep") {
    kept_patterns.emplace_back(text);
  } else if (key == "keep-worst") {
    kept_worst = given.number<size_t>("a count of layers", [](size_t) { return true; });
  } else {
    fail(TENON_ERROR_INVALID_ARGUMENT, "the quantiser has no setting \"{}\"", key);
  }
}

}  // namespace tenon::core::quantise
