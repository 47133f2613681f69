// What the process's control groups allow it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core {

/// The folders of the process's group and of those around it, as far as they are mounted: in
/// version 2, and in the version 1 hierarchy of `controller`. A limit in any of them holds.
/// `root` is put before every path.
std::vector<std::string> cgroup_folders(std::string_view controller, const std::string& root = "");

/// The least quota of those groups, in CPUs, rounded up.
std::optional<size_t> cpu_quota(const std::string& root = "");

/// The least of their limits on memory, in bytes.
std::optional<size_t> memory_quota(const std::string& root = "");

}  // namespace tenon::core
