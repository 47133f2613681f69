// TENON_BOLT_FORCE, with which tests and experiments overrule the cost model.
#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

namespace tenon::bolt {

/// Whether the variable, a list with commas between its words, holds this word.
inline bool is_forced(std::string_view word) {
  const char* words = secure_getenv("TENON_BOLT_FORCE");
  if (words == nullptr) return false;
  const auto enclosed = [](std::string_view text) { return std::string(",").append(text) + ','; };
  return enclosed(words).find(enclosed(word)) != std::string::npos;
}

}  // namespace tenon::bolt
