// The bounds and the scopes of the disk cache.
#include "core/store/disk_cache.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>

#include "core/error.hpp"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

struct Folder {
  Folder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
  ~Folder() { fs::remove_all(path); }

  uintmax_t size() const {
    uintmax_t total = 0;
    for (const auto& entry : fs::directory_iterator(path)) total += entry.file_size();
    return total;
  }

  std::string path = fs::temp_directory_path() / "tenon-cache-XXXXXX";
};

CacheEntry entry(int number, size_t size = 1000) {
  return {std::to_string(number), std::vector(size, static_cast<std::byte>(number))};
}

TEST_CASE_FIXTURE(Folder, "a full cache file drops its oldest entries") {
  for (int i = 0; i < 20; ++i) add_to_cache(path, "scope", {entry(i)}, {.file = 4000});
  const std::vector<CacheEntry> kept = read_cache(path, "scope");
  REQUIRE(kept.size() == 3);
  CHECK(kept[0].bytes == entry(19).bytes);
  CHECK(kept[2].key == "17");
  CHECK(size() <= 4000);
}

TEST_CASE_FIXTURE(Folder, "a new entry replaces the old one of its key") {
  add_to_cache(path, "scope", {entry(1, 10)});
  add_to_cache(path, "scope", {entry(1, 20)});
  const std::vector<CacheEntry> kept = read_cache(path, "scope");
  REQUIRE(kept.size() == 1);
  CHECK(kept[0].bytes.size() == 20);
}

TEST_CASE_FIXTURE(Folder, "a full cache folder drops files") {
  for (int i = 0; i < 20; ++i) add_to_cache(path, std::to_string(i), {entry(i)}, {.folder = 5000});
  CHECK(size() > 3000);
  CHECK(size() <= 5000);
}

TEST_CASE_FIXTURE(Folder, "another scope's file is refused") {
  add_to_cache(path, "ours", {entry(1)});
  const fs::path ours = fs::directory_iterator(path)->path();
  fs::remove(ours);
  add_to_cache(path, "theirs", {entry(2)});
  fs::rename(fs::directory_iterator(path)->path(), ours);
  CHECK_THROWS_AS(read_cache(path, "ours"), Error);
}

}  // namespace
}  // namespace tenon::core
