// The store's files in a cache folder: one for each scope, laid out as cache.fbs says.
#pragma once

#include <string>
#include <vector>

namespace tenon::core {

struct CacheEntry {
  std::string key;
  std::vector<std::byte> bytes;
};

/// Bytes. Past the first a file drops its oldest entries; past the second the folder drops its
/// oldest files.
struct CacheLimits {
  size_t file = size_t{64} << 20;
  size_t folder = size_t{256} << 20;
};

/// Newest first; none if there is no file. Throws if the file is damaged or is another scope's.
std::vector<CacheEntry> read_cache(const std::string& folder, const std::string& scope);

/// Replaces the file in one step, so that a reader sees the old one or the new. Of two writers at
/// once, one's new entries may be lost. Throws if the folder cannot be written.
void add_to_cache(const std::string& folder, const std::string& scope,
                  std::vector<CacheEntry> entries, CacheLimits limits = {});

}  // namespace tenon::core
