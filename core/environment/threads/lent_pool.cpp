// Turns a job into one call of the application's parallel-for.
#include "core/environment/threads/lent_pool.hpp"

#include <algorithm>
#include <array>

#include "core/environment/threads/shares.hpp"
#include "core/system/float_mode.hpp"

namespace tenon::core {

void LentPool::parallel_for(size_t count, tenon_task task, void* data) {
  const size_t workers = std::min(count, thread_count_);
  if (workers < 2) {
    for (size_t i = 0; i < count; ++i) task(data, i, 0);
    return;
  }
  // On the stack, since callers overlap. Beyond this many, workers start on a share together.
  std::array<Share, 32> room;
  struct Job {
    std::span<Share> shares;
    tenon_task task;
    void* data;
    FloatMode mode = FloatMode::current();
  } job{std::span(room).first(std::min(workers, room.size())), task, data};
  deal_shares(job.shares, count);
  const auto work = [](void* erased, size_t worker) {
    const Job& shared = *static_cast<const Job*>(erased);
    const InLibrary inside(shared.mode);
    work_through(shared.shares, worker, shared.task, shared.data);
  };
  // A thread that the application starts in there inherits the mode for good.
  const InApplication outside;
  lent_(workers, work, &job);
}

}  // namespace tenon::core
