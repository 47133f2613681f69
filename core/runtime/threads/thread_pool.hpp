// Tenon's own threads, on which kernels run.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "core/runtime/threads/pool.hpp"
#include "core/runtime/threads/shares.hpp"

namespace tenon::core {

/// The caller is worker 0. The others spin for a moment after each job, so that the next reaches
/// them in about a microsecond, and then sleep. A job never waits for a worker that has not joined
/// it, so a sleeping or descheduled one costs nothing but its help.
class ThreadPool final : public Pool {
 public:
  /// 0 stands for each CPU that the process may use, by its affinity and its cgroup's quota.
  explicit ThreadPool(size_t thread_count);
  ~ThreadPool() override;

  size_t thread_count() const override { return shares_.size(); }
  /// While the pool serves one caller, the others work alone.
  void parallel_for(size_t count, tenon_task task, void* data) override;

 private:
  void serve(size_t worker);
  uint32_t await_job(uint32_t last_job);
  void announce();
  void stop();

  /// Whether a job is open to workers, and how many are inside it.
  static constexpr uint32_t open = 1U << 31;
  alignas(cache_line) std::atomic<uint32_t> gate_ = 0;
  std::atomic<uint32_t> job_number_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  tenon_task task_ = nullptr;
  void* data_ = nullptr;

  alignas(cache_line) std::vector<Share> shares_;
  std::unique_ptr<std::vector<std::thread>> threads_;
  pid_t process_;
  alignas(cache_line) std::atomic<bool> busy_ = false;
};

}  // namespace tenon::core
