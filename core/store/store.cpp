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

template <class Work>
void Store::locked(const Work& work) {
  std::unique_lock lock(mutex_);
  work();
  const auto notices = std::exchange(notices_, {});
  lock.unlock();
  for (const auto& [level, text] : notices) log_(level, text);
}

void Store::note_failure(std::string_view what, const Error& error) {
  notices_.emplace_back(TENON_LOG_WARNING, fmt::format("{}: {}", what, error.what()));
}

void Store::attach(std::shared_ptr<const MappedFile> file, PreparedUse use, Recorder recorder) {
  const auto note = [this](tenon_log_level level, const std::string& text) {
    notices_.emplace_back(level, text);
  };
  locked([&] {
    recorder_ = std::move(recorder);
    prepared_.emplace(std::move(file), use, note);
    if (prepared_->empty() && !recorder_) prepared_.reset();
  });
}

void Store::report() {
  locked([&] {
    if (prepared_) prepared_->report();
  });
}

std::span<const std::byte> Store::find(const EntryName& name) {
  std::span<const std::byte> bytes;
  locked([&] {
    bytes = look_up(name);
    if (recorder_ && bytes.data() != nullptr) recorder_(name, bytes);
  });
  return bytes;
}

void Store::put(const EntryName& name, std::span<const std::byte> bytes) {
  locked([&] {
    if (recorder_) recorder_(name, bytes);
    if (name.kind == EntryKind::packed) return;
    open(name.scope)[name.key] = {.bytes = keep(bytes), .is_new = true, .is_saved = false};
  });
}

void Store::save() {
  locked([&] {
    for (auto& [scope, entries] : scopes_) save(scope, entries);
  });
}

void Store::save(const std::string& scope, Entries& entries) {
  std::vector<CacheEntry> fresh;
  for (auto& [key, entry] : entries) {
    if (std::exchange(entry.is_saved, true) || folder_.empty()) continue;
    fresh.push_back({key, {entry.bytes.begin(), entry.bytes.end()}});
  }
  try {
    if (!fresh.empty()) add_to_cache(folder_, scope, std::move(fresh));
  } catch (const Error& error) {
    note_failure("the cache was not saved", error);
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
    note_failure("the cache is ignored", error);
  }
  return position->second;
}

std::span<const std::byte> Store::keep(std::span<const std::byte> bytes) {
  std::byte* copy = blocks_.emplace_back(bytes.size()).data();
  std::copy(bytes.begin(), bytes.end(), copy);
  return {copy, bytes.size()};
}

}  // namespace tenon::core
