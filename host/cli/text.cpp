// Takes text apart and puts it together.
#include "cli/text.hpp"

#include <boost/locale/utf.hpp>

namespace tenon::cli {
namespace {

/// Not a control character, nor one that turns the direction of the text after it.
bool is_plain(boost::locale::utf::code_point code) {
  const auto is_in = [&](uint32_t first, uint32_t last) { return code >= first && code <= last; };
  return boost::locale::utf::is_valid_codepoint(code) && code >= ' ' && !is_in(0x7F, 0x9F) &&
         !is_in(0x2028, 0x202E) && !is_in(0x2066, 0x2069);
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != text.npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == text.npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string shape_text(std::span<const int64_t> dims) {
  return dims.empty() ? "scalar" : join(dims, "x");
}

std::string size_text(double bytes) {
  const double kib = bytes / 1024;
  return kib < 1024 ? fmt::format("{:.1f} KiB", kib) : fmt::format("{:.1f} MiB", kib / 1024);
}

std::string printable(std::string_view text) {
  std::string result;
  for (auto first = text.begin(); first != text.end();) {
    auto next = first;
    if (is_plain(boost::locale::utf::utf_traits<char>::decode(next, text.end()))) {
      result.append(first, next);
      first = next;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*first++));
    }
  }
  return result;
}

}  // namespace tenon::cli
