// The refusals, each of which names its limit and the way to raise it.
#include "core/limits/limits.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/error.hpp"
#include "core/limits/budget.hpp"
#include "core/system/cgroups.hpp"

namespace tenon::core {
namespace {

[[noreturn]] void refuse(std::string_view cause, std::string_view key, size_t limit,
                         size_t highest = SIZE_MAX) {
  const std::string way_out = limit < highest
                                  ? fmt::format("raise it with that option, or with --{}", key)
                                  : "it can be no higher";
  fail(TENON_ERROR_LIMIT, "{}, but the limit {} is {}; {}", cause, key, limit, way_out);
}

}  // namespace

/// In a container the machine has what its control groups allow: past that, the process is killed.
size_t default_memory_limit() {
  static std::atomic<size_t> known = 0;
  if (known == 0) {
    const auto pages = static_cast<size_t>(sysconf(_SC_PHYS_PAGES));
    const size_t installed = pages * static_cast<size_t>(sysconf(_SC_PAGESIZE));
    known = std::min(installed, memory_quota().value_or(installed));
  }
  rlimit address_space = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  return std::min<size_t>(known, address_space.rlim_cur) / 4 * 3;
}

void check_rank(size_t rank) {
  const size_t limit = Budget::limits_in_force().rank;
  if (rank <= limit) return;
  refuse(fmt::format("a tensor has {} axes", rank), "max-rank", limit, Limits::highest_rank);
}

void check_nesting(size_t depth, std::string_view what) {
  const size_t limit = Budget::limits_in_force().nesting;
  if (depth <= limit) return;
  refuse(fmt::format("{} nest {} deep or more", what, depth), "max-nesting", limit,
         Limits::highest_nesting);
}

void check_nodes(size_t count) {
  const size_t limit = Budget::limits_in_force().nodes;
  if (count <= limit) return;
  refuse(fmt::format("the model comes to {} nodes or more", count), "max-nodes", limit,
         Limits::highest_nodes);
}

void check_regions(size_t count) {
  const size_t limit = Budget::limits_in_force().nodes;
  if (count <= limit) return;
  refuse(fmt::format("it comes to {} separate copies or more", count), "max-nodes", limit,
         Limits::highest_nodes);
}

void check_trips(size_t count) {
  const size_t limit = Budget::limits_in_force().trips;
  if (count <= limit) return;
  refuse(fmt::format("the run's loops take {} trips or more", count), "max-trips", limit);
}

void check_memory(size_t bytes) {
  const size_t limit = Budget::limits_in_force().memory;
  if (bytes <= limit) return;
  refuse(fmt::format("{} bytes of memory or more are needed", bytes), "max-memory", limit);
}

}  // namespace tenon::core
