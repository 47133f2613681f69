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

void Store::attach(std::shared_ptr<const MappedFile> file, PreparedUse use, Recorder recorder) {
  recorder_ = std::move(recorder);
  prepared_.emplace(std::move(file), use, log_);
  if (prepared_->empty() && !recorder_) prepared_.reset();
}

std::span<const std::byte> Store::find(const EntryName& name) {
  const std::lock_guard lock(mutex_);
  const std::span<const std::byte> bytes = look_up(name);
  if (recorder_ && bytes.data() != nullptr) recorder_(name, bytes);
  return bytes;
}

void Store::put(const EntryName& name, std::span<const std::byte> bytes) {
  const std::lock_guard lock(mutex_);
  if (recorder_) recorder_(name, bytes);
  if (name.kind == EntryKind::packed) return;
  open(name.scope)[name.key] = {.bytes = keep(bytes), .is_new = true, .is_saved = false};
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

/// The disk cache is not even read while a prepared file has the answers.
std::span<const std::byte> Store::look_up(const EntryName& name) {
  const auto find_in = [&](const Entries& entries) {
    const auto found = entries.find(name.key);
    return found == entries.end() ? Entry{} : found->second;
  };
  const bool is_packed = name.kind == EntryKind::packed;
  if (const auto scope = scopes_.find(name.scope); scope != scopes_.end() && !is_packed) {
    if (const Entry entry = find_in(scope->second); entry.is_new) return entry.bytes;
  }
  const auto prepared = prepared_ ? prepared_->find(name) : std::span<const std::byte>();
  return is_packed || prepared.data() != nullptr ? prepared : find_in(open(name.scope)).bytes;
}

Store::Entries& Store::open(const std::string& scope) {
  const auto [position, is_new] = scopes_.try_emplace(scope);
  if (!is_new || folder_.empty()) return position->second;
  try {
    for (const CacheEntry& entry : read_cache(folder_, scope)) {
      position->second[entry.key] = {.bytes = keep(entry.bytes), .is_new = false, .is_saved = true};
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
