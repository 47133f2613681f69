// How the command line fails: with the library's exception, whose status decides the exit status.
#pragma once

#include <fmt/core.h>
#include <tenon/tenon.hpp>

namespace tenon::cli {

constexpr int exit_success = 0;
constexpr int exit_failure = 1;
constexpr int exit_wrong_call = 2;

/// The call itself is wrong, whatever the files hold.
template <class... Args>
[[noreturn]] void wrong_call(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(TENON_ERROR_INVALID_ARGUMENT, fmt::format(format, std::forward<Args>(args)...));
}

/// A file's content cannot be used.
template <class... Args>
[[noreturn]] void bad_input(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(TENON_ERROR_INVALID_INPUT, fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `body`, and puts `subject` before the message of any failure.
template <class Body>
auto concerning(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("{}: {}", subject, error.what()));
  }
}

}  // namespace tenon::cli
