// A loaded plugin: its backends, their kernel creators, and its own ops.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "core/ops/op.hpp"

namespace tenon::core {

struct Plugin;
struct Backend;

/// A struct from the other side of the ABI, whose revision may be smaller or larger than ours.
template <class Struct>
Struct read_struct(const Struct* given) {
  Struct copy{};
  // No revision ends inside a word, and half a pointer would be worse than none.
  const size_t size = given->struct_size / sizeof(void*) * sizeof(void*);
  std::memcpy(&copy, given, std::min(size, sizeof copy));
  return copy;
}

/// A creator's or a backend's table for an extension; all zero if it has none.
template <class Table, class Owner>
Table find_extension(const Owner& owner, const char* name) {
  const void* table =
      owner.abi.extension ? owner.abi.extension(owner.abi.user_data, name) : nullptr;
  return table == nullptr ? Table{} : read_struct(static_cast<const Table*>(table));
}

struct Creator {
  const Backend* backend;
  std::string name;
  tenon_creator abi;  // without its strings
};

struct Backend {
  /// Opens the backend on the first call, and describes its device. Throws if it cannot start.
  const std::string& device() const;
  /// Whether it has a device and was started before this process was forked. The driver's threads
  /// are gone then, and any call to it may hang.
  bool is_inherited() const;
  void refuse_if_inherited() const;

  /// "backend bolt", or "backend reference of the plugin cpu".
  std::string describe() const;
  /// What one of its functions reported.
  Error failure(tenon_status status, const tenon_error& error) const;
  void check(tenon_status status, const tenon_error& error) const {
    if (status != TENON_OK) throw failure(status, error);
  }

  /// Highest priority first; none if it has no kernel for the op.
  std::span<const Creator> creators_for(std::string_view op) const;

  const Plugin* plugin = nullptr;
  std::string name;
  tenon_backend abi{};  // without its strings
  std::string options;  // keys, with commas between
  bool has_device = false;
  std::map<std::string, std::vector<Creator>, std::less<>> creators;
  std::map<Format, Creator> converters;  // one for each format of its own

 private:
  void open() const;

  mutable std::atomic<uint32_t> device_generation_ = 0;  // of the process that started the device
  mutable std::mutex mutex_;
  mutable std::optional<bool> is_open_;  // empty until it is tried
  mutable std::string device_or_failure_;
};

struct Plugin {
  std::string path;
  std::string name;
  std::string version;
  std::deque<Backend> backends;
  std::deque<Op> ops;
};

using PluginEntry = decltype(tenon_plugin_entry);

/// Calls a plugin's entry point and records what it registers. Throws if it breaks the contract.
void register_plugin(PluginEntry* entry, Plugin& plugin);

/// What a plugin left in `error`, which it may not have terminated or even written.
std::string message_of(const tenon_error& error);

/// What a function of a plugin reported, followed by `culprit` in brackets.
Error plugin_failure(tenon_status status, const tenon_error& error, std::string_view culprit);

}  // namespace tenon::core
