// How the core fails: one exception type with a status, which the C boundary turns into a code.
#pragma once

#include <fmt/core.h>
#include <tenon/sdk/error.hpp>

#include <string>

namespace tenon::core {

using sdk::Error;

[[noreturn, gnu::cold]] void throw_error(tenon_status status, fmt::string_view format,
                                         fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void fail(tenon_status status, fmt::format_string<const Arguments&...> format,
                       const Arguments&... arguments) {
  throw_error(status, format, fmt::make_format_args(arguments...));
}

/// The model breaks its own rules.
template <class... Arguments>
[[noreturn]] void invalid(fmt::format_string<const Arguments&...> format,
                          const Arguments&... arguments) {
  throw_error(TENON_ERROR_INVALID_MODEL, format, fmt::make_format_args(arguments...));
}

/// The model is valid, but Tenon cannot run it.
template <class... Arguments>
[[noreturn]] void unsupported(fmt::format_string<const Arguments&...> format,
                              const Arguments&... arguments) {
  throw_error(TENON_ERROR_UNSUPPORTED, format, fmt::make_format_args(arguments...));
}

}  // namespace tenon::core
