// The store in memory, filled from the disk cache a scope at a time.
#include "core/store/store.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/store/disk_cache.hpp"

namespace tenon::core {

Store::~Store() {
  tenon_error ignored;
  sdk::guard(&ignored, [this] { save(); });
}

std::span<const std::byte> Store::find(const std::string& scope, const std::string& key) {
  const std::lock_guard lock(mutex_);
  const Entries& entries = open(scope);
  const auto found = entries.find(key);
  return found == entries.end() ? std::span<const std::byte>() : found->second.bytes;
}

void Store::put(const std::string& scope, const std::string& key,
                std::span<const std::byte> bytes) {
  const std::lock_guard lock(mutex_);
  open(scope)[key] = {keep(bytes), false};
}

void Store::save() {
  const std::lock_guard lock(mutex_);
  for (auto& [scope, entries] : scopes_) {
    std::vector<CacheEntry> fresh;
    for (auto& [key, entry] : entries) {
      if (std::exchange(entry.is_saved, true) || folder_.empty()) continue;
      fresh.push_back({key, {entry.bytes.begin(), entry.bytes.end()}});
    }
    try {
      if (!fresh.empty()) add_to_cache(folder_, scope, std::move(fresh));
    } catch (const Error& error) {
      log_(TENON_LOG_WARNING, fmt::format("the cache was not saved: {}", error.what()));
    }
  }
}

Store::Entries& Store::open(const std::string& scope) {
  const auto [position, is_new] = scopes_.try_emplace(scope);
  if (!is_new || folder_.empty()) return position->second;
  try {
    for (const CacheEntry& entry : read_cache(folder_, scope)) {
      position->second[entry.key] = {keep(entry.bytes), true};
    }
  } catch (const Error& error) {
    log_(TENON_LOG_WARNING, fmt::format("the cache is ignored: {}", error.what()));
  }
  return position->second;
}

std::span<const std::byte> Store::keep(std::span<const std::byte> bytes) {
  std::byte* copy = blocks_.emplace_back(bytes.size()).data();
  std::copy(bytes.begin(), bytes.end(), copy);
  return {copy, bytes.size()};
}

}  // namespace tenon::core
