// Divides a job's tasks among workers, who start on neighbouring ones and then help one another.
#pragma once

#include <tenon/plugin.h>

#include <atomic>
#include <span>

namespace tenon::core {

inline constexpr size_t cache_line = 64;

/// The tasks that one worker starts on.
struct alignas(cache_line) Share {
  std::atomic<size_t> next = 0;
  size_t end = 0;
};

inline void deal_shares(std::span<Share> shares, size_t task_count) {
  const size_t count = shares.size();
  for (size_t i = 0; i < count; ++i) {
    shares[i].next.store((task_count * i + count - 1) / count, std::memory_order_relaxed);
    shares[i].end = (task_count * (i + 1) + count - 1) / count;
  }
}

/// Returns when every task is taken, though others may still be running theirs.
inline void work_through(std::span<Share> shares, size_t worker, tenon_task task, void* data) {
  for (size_t turn = 0; turn < shares.size(); ++turn) {
    Share& share = shares[(worker + turn) % shares.size()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const size_t index = share.next.fetch_add(1, std::memory_order_relaxed);
      if (index < share.end) task(data, index, worker);
    }
  }
}

}  // namespace tenon::core
