// Lists a backend's devices, each of which has a `description`, and picks the one that a user
// names.
#pragma once

#include <tenon/sdk/error.hpp>

#include <algorithm>
#include <vector>

namespace tenon::gpu {

template <class Hardware>
std::string list_devices(const std::vector<Hardware>& devices) {
  std::string line;
  for (size_t i = 0; i < devices.size(); ++i) {
    line += sdk::text(i == 0 ? "" : "; ", i, ": ", devices[i].description);
  }
  return line;
}

inline bool mentions(std::string_view text, std::string_view part) {
  // In a Turkish locale, std::tolower would not make "Intel" and "intel" alike.
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter;
  };
  const auto alike = [&](char a, char b) { return lower(a) == lower(b); };
  return std::search(text.begin(), text.end(), part.begin(), part.end(), alike) != text.end();
}

/// `choice` is an index, a part of a description, or empty for the first device.
template <class Hardware>
const Hardware& choose_device(const std::vector<Hardware>& devices, std::string_view choice,
                              std::string_view backend) {
  // A longer number, such as 4090, is a part of a name.
  const bool is_index = !choice.empty() && choice.size() <= 2 &&
                        choice.find_first_not_of("0123456789") == std::string_view::npos;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (is_index ? choice == sdk::text(i) : mentions(devices[i].description, choice)) {
      return devices[i];
    }
  }
  sdk::fail(TENON_ERROR_NO_BACKEND, backend, ".device=", choice, " matches no device; there are ",
            list_devices(devices));
}

}  // namespace tenon::gpu
