// Keeps what is costly to make, for the life of a model and, given a folder, beyond it.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <span>

#include "core/graph/memory.hpp"
#include "core/options.hpp"

namespace tenon::core {

/// Entries are grouped in scopes, each saved as one file. Any thread.
class Store {
 public:
  /// With no folder, nothing is read or written.
  Store(std::string folder, Log log) : folder_(std::move(folder)), log_(std::move(log)) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  /// Aligned to 64 and valid while the store lives; with a null pointer if there is no such entry.
  std::span<const std::byte> find(const std::string& scope, const std::string& key);
  void put(const std::string& scope, const std::string& key, std::span<const std::byte> bytes);

  /// Writes what is new. A cache is only a help, so a failure is logged and no more.
  void save();

 private:
  struct Entry {
    std::span<const std::byte> bytes;
    bool is_saved;
  };
  using Entries = std::map<std::string, Entry>;

  Entries& open(const std::string& scope);
  std::span<const std::byte> keep(std::span<const std::byte> bytes);

  std::string folder_;
  Log log_;
  std::mutex mutex_;
  std::map<std::string, Entries> scopes_;
  std::list<Memory> blocks_;
};

}  // namespace tenon::core
