// Objects of a driver that are made on first use, and kept for the life of the process.
#pragma once

#include <tenon/sdk/once.hpp>

#include <map>
#include <mutex>

namespace tenon::gpu {

/// The pointer that the lambda `make` returned when it was first called for this key. What it
/// points at is never destroyed, since a driver may shut down before this library does. Any thread.
template <class Key, class Make>
auto* lasting(Key key, Make make) {
  struct Table {
    mutable std::mutex mutex;
    mutable std::map<Key, decltype(make())> entries;
  };
  const Table& table = sdk::made_once([] { return Table(); });
  const std::lock_guard lock(table.mutex);
  auto*& entry = table.entries[key];
  if (entry == nullptr) entry = make();
  return entry;
}

}  // namespace tenon::gpu
