// What the store's entries are called.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace tenon::core {

/// Says what harm the wrong bytes could do.
enum class EntryKind : uint8_t {
  packed,  // numbers; only a prepared file keeps them
  choice,  // the name of a tuning candidate, which is checked against the kernel's list
  opaque   // a plugin's own, such as a compiled program
};

struct EntryName {
  EntryKind kind;
  std::string scope;  // a backend with its plugin, that plugin's version and its device
  std::string key;

  auto operator<=>(const EntryName&) const = default;
};

/// Told of each entry that a model finds or makes, one call at a time. Must not throw.
using Recorder = std::function<void(const EntryName&, std::span<const std::byte>)>;

}  // namespace tenon::core
