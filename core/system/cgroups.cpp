// Finds the process's groups in /proc/self/cgroup, and their folders in /proc/self/mountinfo.
#include "core/system/cgroups.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "core/system/files.hpp"

namespace tenon::core {
namespace {

struct Mount {
  std::string group;  // at its top; a container sees only a part of the hierarchy
  std::string folder;
  bool is_version_2;
};

bool lists(std::string_view names, std::string_view name) {
  const std::vector<std::string_view> listed = fields_of(names, ',');
  return std::find(listed.begin(), listed.end(), name) != listed.end();
}

/// 0 unless the text starts with one: "max" and "-1" stand for no limit.
uint64_t leading_number(std::string_view text, int base = 10) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

/// The kernel writes a space as \040.
std::string unescaped(std::string_view path) {
  std::string plain;
  for (size_t i = 0; i < path.size(); i += path[i] == '\\' ? 4 : 1) {
    plain +=
        path[i] == '\\' ? static_cast<char>(leading_number(path.substr(i + 1, 3), 8)) : path[i];
  }
  return plain;
}

/// A line is "ID PARENT DEVICE GROUP FOLDER OPTIONS [TAG]... - TYPE SOURCE CONTROLLERS".
std::vector<Mount> find_mounts(std::string_view controller, const std::string& root) {
  const std::string table = read_file(root + "/proc/self/mountinfo").value_or("");
  std::vector<Mount> mounts;
  for (const std::string_view line : fields_of(table, '\n')) {
    const bool is_version_2 = line.find(" - cgroup2 ") != line.npos;
    if (!is_version_2 && line.find(" - cgroup ") == line.npos) continue;
    const std::vector<std::string_view> fields = fields_of(line, ' ');
    if (fields.size() < 5 || (!is_version_2 && !lists(fields.back(), controller))) continue;
    mounts.push_back({unescaped(fields[3]), root + unescaped(fields[4]), is_version_2});
  }
  return mounts;
}

void add_folders(const Mount& mount, std::string_view group, std::vector<std::string>& folders) {
  const std::vector<std::string_view> top = fields_of(mount.group, '/');
  const std::vector<std::string_view> path = fields_of(group, '/');
  const auto [unmatched, below] = std::mismatch(top.begin(), top.end(), path.begin(), path.end());
  if (unmatched != top.end() || std::find(below, path.end(), "..") != path.end()) return;
  folders.push_back(mount.folder);
  for (auto name = below; name != path.end(); ++name) {
    folders.push_back(folders.back() + "/" + std::string(*name));
  }
}

std::optional<size_t> quota_in(const std::string& folder) {
  const auto read = [&](const char* name) { return read_file(folder + name).value_or(""); };
  const std::string both = read("/cpu.max");
  const uint64_t quota = leading_number(both.empty() ? read("/cpu.cfs_quota_us") : both);
  if (quota == 0) return std::nullopt;
  const uint64_t period =
      leading_number(both.empty() ? read("/cpu.cfs_period_us") : both.substr(both.find(' ') + 1));
  if (period == 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

}  // namespace

/// A line is "ID:CONTROLLERS:GROUP", and version 2 names no controllers.
std::vector<std::string> cgroup_folders(std::string_view controller, const std::string& root) {
  const std::vector<Mount> mounts = find_mounts(controller, root);
  const std::string groups = read_file(root + "/proc/self/cgroup").value_or("");
  std::vector<std::string> folders;
  for (std::string_view line : fields_of(groups, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const size_t colon = line.find(':');
    if (colon == line.npos || (colon != 0 && !lists(line.substr(0, colon), controller))) continue;
    for (const Mount& mount : mounts) {
      if (mount.is_version_2 == (colon == 0)) add_folders(mount, line.substr(colon + 1), folders);
    }
  }
  return folders;
}

std::optional<size_t> cpu_quota(const std::string& root) {
  std::optional<size_t> least;
  for (const std::string& folder : cgroup_folders("cpu", root)) {
    const std::optional<size_t> quota = quota_in(folder);
    if (quota && (!least || *quota < *least)) least = quota;
  }
  return least;
}

std::optional<size_t> memory_quota(const std::string& root) {
  std::optional<size_t> least;
  for (const std::string& folder : cgroup_folders("memory", root)) {
    for (const char* name : {"/memory.max", "/memory.limit_in_bytes"}) {
      const uint64_t quota = leading_number(read_file(folder + name).value_or(""));
      if (quota != 0 && (!least || quota < *least)) least = quota;
    }
  }
  return least;
}

}  // namespace tenon::core
