// The exception of the C++ layer, and the guard that turns exceptions into statuses.
#pragma once

#include <tenon/plugin.h>

#include <concepts>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tenon::sdk {

class Error : public std::runtime_error {
 public:
  Error(tenon_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  tenon_status status() const { return status_; }

 private:
  tenon_status status_;
};

namespace detail {

inline void append(std::string& text, std::string_view part) {
  text += part;
}

inline void append(std::string& text, std::integral auto part) {
  text += std::to_string(part);
}

}  // namespace detail

/// Joins strings and integers.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  (detail::append(joined, parts), ...);
  return joined;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(tenon_status status, const Parts&... parts) {
  throw Error(status, text(parts...));
}

/// Runs `body` at the edge of a C function, where no exception may pass.
template <class Body>
tenon_status guard(tenon_error* error, Body&& body) noexcept {
  try {
    body();
    return TENON_OK;
  } catch (const Error& failure) {
    return tenon_fail(error, failure.status(), failure.what());
  } catch (const std::bad_alloc&) {
    return tenon_fail(error, TENON_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& failure) {
    return tenon_fail(error, TENON_ERROR_PLUGIN, failure.what());
  } catch (...) {
    return tenon_fail(error, TENON_ERROR_PLUGIN, "an unknown exception was thrown");
  }
}

}  // namespace tenon::sdk
