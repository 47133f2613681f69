// Reads, checks, writes and bounds cache files.
#include "core/store/disk_cache.hpp"

#include <cstring>
#include <filesystem>
#include <map>
#include <set>

#include "cache_generated.h"
#include "core/error.hpp"
#include "core/store/draft_file.hpp"
#include "core/system/checksum.hpp"
#include "core/system/files.hpp"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

using Checksum = uint64_t;
constexpr std::string_view extension = ".tenon-cache";
/// More than FlatBuffers needs around one entry.
constexpr size_t entry_overhead = 64;

fs::path path_of(const std::string& folder, const std::string& scope) {
  const uint64_t hash = checksum(std::as_bytes(std::span(scope)));
  return fs::path(folder) / fmt::format("{:016x}{}", hash, extension);
}

std::string serialise(const std::string& scope, const std::vector<CacheEntry>& entries,
                      size_t limit) {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<saved::Entry>> offsets;
  std::set<std::string_view> keys;
  size_t size = scope.size() + entry_overhead;
  for (const CacheEntry& entry : entries) {
    const size_t needed = entry.key.size() + entry.bytes.size() + entry_overhead;
    if (!keys.insert(entry.key).second || size + needed > limit) continue;
    size += needed;
    const auto key = builder.CreateString(entry.key);
    const auto* bytes = reinterpret_cast<const uint8_t*>(entry.bytes.data());
    offsets.push_back(
        saved::CreateEntry(builder, key, builder.CreateVector(bytes, entry.bytes.size())));
  }
  saved::FinishScopeBuffer(builder, saved::CreateScopeDirect(builder, scope.c_str(), &offsets));
  const Checksum sum =
      checksum(std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize())));
  return std::string(reinterpret_cast<const char*>(&sum), sizeof sum)
      .append(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
}

void write_atomically(const fs::path& path, const std::string& contents) {
  std::error_code failure;
  fs::create_directories(path.parent_path(), failure);
  if (failure) fail(TENON_ERROR_FILE, "{} cannot be written: {}", path.string(), failure.message());
  DraftFile draft(path, fs::perms::owner_read | fs::perms::owner_write);
  draft.write(0, std::as_bytes(std::span(contents)));
  draft.publish();
}

void drop_oldest_files(const std::string& folder, size_t limit) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code failure;
  for (const std::string& path : list_folder(folder, extension, failure)) {
    newest_first.emplace(fs::last_write_time(path, failure), path);
  }
  uintmax_t total = 0;
  for (const auto& [time, path] : newest_first) {
    const uintmax_t size = fs::file_size(path, failure);
    if (!failure) total += size;
    if (total > limit) fs::remove(path, failure);
  }
}

}  // namespace

std::vector<CacheEntry> read_cache(const std::string& folder, const std::string& scope) {
  const fs::path path = path_of(folder, scope);
  std::error_code failure;
  const uintmax_t size = fs::file_size(path, failure);
  if (failure) return {};
  const auto require = [&](bool condition, std::string_view fault) {
    if (!condition) fail(TENON_ERROR_FILE, "{} {}", path.string(), fault);
  };
  require(size > sizeof(Checksum) && size <= CacheLimits().file, "has an impossible size");

  const std::string file = read_file(path).value_or("");
  Checksum sum = 0;
  require(file.size() > sizeof sum, "cannot be read");
  std::memcpy(&sum, file.data(), sizeof sum);
  const std::vector<uint8_t> buffer(file.begin() + sizeof sum, file.end());
  require(sum == checksum(std::as_bytes(std::span(buffer))), "does not match its checksum");
  flatbuffers::Verifier verifier(buffer.data(), buffer.size());
  require(saved::VerifyScopeBuffer(verifier), "is not a cache of this version");
  const saved::Scope* root = saved::GetScope(buffer.data());
  require(root->name()->str() == scope, "was made for another plugin or device");

  std::vector<CacheEntry> entries;
  for (const saved::Entry* entry : *root->entries()) {
    const auto* bytes = reinterpret_cast<const std::byte*>(entry->bytes()->data());
    entries.push_back({entry->key()->str(), {bytes, bytes + entry->bytes()->size()}});
  }
  return entries;
}

void add_to_cache(const std::string& folder, const std::string& scope,
                  std::vector<CacheEntry> entries, CacheLimits limits) {
  try {
    for (CacheEntry& older : read_cache(folder, scope)) entries.push_back(std::move(older));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a damaged file is simply replaced
  }
  write_atomically(path_of(folder, scope), serialise(scope, entries, limits.file));
  drop_oldest_files(folder, limits.folder);
}

}  // namespace tenon::core
