// Runs a model's tasks on the application's threads.
#pragma once

#include <functional>

#include "core/environment/threads/pool.hpp"

namespace tenon::core {

/// Asks the application for one call for each worker, and balances the tasks among those calls
/// itself. So the application need not number its threads, and pays its overhead once a worker.
class LentPool final : public Pool {
 public:
  /// Calls `work(data, i)` for each i below `count`, and returns when all are done.
  using ParallelFor = std::function<void(size_t count, void (*work)(void*, size_t), void* data)>;

  LentPool(size_t thread_count, ParallelFor lent)
      : thread_count_(thread_count), lent_(std::move(lent)) {}

  size_t thread_count() const override { return thread_count_; }
  void parallel_for(size_t count, tenon_task task, void* data) override;

 private:
  size_t thread_count_;
  ParallelFor lent_;
};

}  // namespace tenon::core
