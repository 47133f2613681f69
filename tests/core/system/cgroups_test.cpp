// Quotas, as read from mock files of /proc and /sys.
#include "core/system/cgroups.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace tenon::core {
namespace {

/// 0 if there is none.
size_t quota_given(const std::map<std::string, std::string>& files,
                   decltype(&cpu_quota) read = cpu_quota) {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("tenon-cgroups-" + std::to_string(getpid()));
  for (const auto& [path, text] : files) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }
  const std::optional<size_t> quota = read(root);
  fs::remove_all(root);
  return quota.value_or(0);
}

size_t in_version_2(const char* group, const char* outer, const char* inner) {
  return quota_given({{"proc/self/mountinfo",
                       "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                       "30 21 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"},
                      {"proc/self/cgroup", std::string("0::") + group},
                      {"sys/fs/cgroup/pods/cpu.max", outer},
                      {"sys/fs/cgroup/pods/a:b/cpu.max", inner},
                      {"sys/fs/cgroup/pods/other/cpu.max", "100000 100000"}});
}

TEST_CASE("the least quota of the groups around the process holds, rounded up") {
  CHECK(in_version_2("/pods/a:b", "max 100000", "max 100000") == 0);
  CHECK(in_version_2("/pods/a:b", "max 100000", "250000 100000") == 3);
  CHECK(in_version_2("/pods/a:b", "200000 100000", "max 100000") == 2);
  CHECK(in_version_2("/pods/a:b/leaf", "400000 50000", "600000 100000") == 6);
  CHECK(in_version_2("/pods", "800000 100000", "1000 100000") == 8);
  CHECK(in_version_2("/pods/a:b", "800000 100000", "1000 100000") == 1);
}

TEST_CASE("a group outside the namespace, or a file that makes no sense, sets no quota") {
  CHECK(in_version_2("/../pods", "200000 100000", "max 100000") == 0);
  CHECK(in_version_2("/pods/a:b", "200000 0", "") == 0);
  CHECK(quota_given({{"proc/self/cgroup", "nonsense"}, {"proc/self/mountinfo", " - cgroup2 "}}) ==
        0);
  CHECK(quota_given({}) == 0);
}

TEST_CASE("the least limit on memory holds, in either version") {
  const auto limit_given = [](const char* mount, const char* groups, const std::string& file,
                              const char* outer, const char* inner) {
    return quota_given({{"proc/self/mountinfo", std::string("30 21 0:26 / /top rw - ") + mount},
                        {"proc/self/cgroup", groups},
                        {"top/" + file, outer},
                        {"top/job/" + file, inner}},
                       memory_quota);
  };
  CHECK(limit_given("cgroup2 cgroup2 rw", "0::/job", "memory.max", "max", "max") == 0);
  CHECK(limit_given("cgroup2 cgroup2 rw", "0::/job", "memory.max", "4096", "8192") == 4096);
  CHECK(limit_given("cgroup cgroup rw,memory", "4:memory:/job", "memory.limit_in_bytes",
                    "9223372036854771712", "8192") == 8192);
}

TEST_CASE("a container sees its own group at the top") {
  CHECK(quota_given({{"proc/self/mountinfo", "30 21 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw"},
                     {"proc/self/cgroup", "0::/"},
                     {"sys/fs/cgroup/cpu.max", "400000 100000"}}) == 4);
}

TEST_CASE("version 1 has the quota in the hierarchy of the cpu controller") {
  std::map<std::string, std::string> files = {
      {"proc/self/mountinfo",
       "30 21 0:26 / /unified rw - cgroup2 cgroup2 rw\n"
       "31 21 0:27 /docker/x /sets rw - cgroup cgroup rw,cpuset\n"
       "32 21 0:28 /docker/x /my\\040cpu rw master:9 - cgroup cgroup rw,cpuacct,cpu"},
      {"proc/self/cgroup", "3:cpuset:/docker/x/other\n2:cpu,cpuacct:/docker/x/job\n0::/docker/x"},
      {"sets/cpu.cfs_quota_us", "100000"},
      {"my cpu/other/cpu.cfs_quota_us", "100000"},
      {"my cpu/cpu.cfs_quota_us", "500000"},
      {"my cpu/job/cpu.cfs_quota_us", "-1"}};
  for (const std::string folder : {"sets", "my cpu", "my cpu/job", "my cpu/other"}) {
    files[folder + "/cpu.cfs_period_us"] = "100000";
  }
  CHECK(quota_given(files) == 5);
  files["my cpu/job/cpu.cfs_quota_us"] = "150000";
  CHECK(quota_given(files) == 2);
}

}  // namespace
}  // namespace tenon::core
