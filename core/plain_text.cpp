// Replaces characters by their codes.
#include "core/plain_text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tenon::core {
namespace {

void spell_out(std::string& text, bool (*is_unsafe)(unsigned char)) {
  if (std::ranges::none_of(text, is_unsafe)) return;
  std::string spelt;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    spelt += is_unsafe(code) ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  text = std::move(spelt);
}

}  // namespace

void spell_out_nuls(std::string& text) {
  spell_out(text, [](unsigned char code) { return code == 0; });
}

void spell_out_controls(std::string& text) {
  spell_out(text, [](unsigned char code) { return (code < ' ' && code != '\n') || code == 0x7F; });
}

}  // namespace tenon::core
