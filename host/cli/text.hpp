// Takes text apart and puts it together.
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

/// Nothing unless all of `text` is one number.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  std::string joined;
  std::string_view before;
  for (const auto& item : items) {
    joined += fmt::format("{}{}", before, item);
    before = separator;
  }
  return joined;
}

/// Empty parts are kept.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);

/// "1x3x224x224", or "scalar".
std::string shape_text(std::span<const int64_t> dims);

/// "12.5 KiB", or "3.0 MiB" from 1 MiB up.
std::string size_text(double bytes);

/// With control characters spelt out, so that a name from a file cannot steer a terminal.
std::string printable(std::string_view text);

}  // namespace tenon::cli
