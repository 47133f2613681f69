// Tenon's own threads, on which kernels run.
#pragma once

#include <pthread.h>

#include <atomic>
#include <vector>

#include "core/environment/threads/pool.hpp"
#include "core/environment/threads/shares.hpp"
#include "core/system/float_mode.hpp"

namespace tenon::core {

/// The caller is worker 0. The others spin for a moment after each job, so that the next reaches
/// them in about a microsecond, and then sleep. A job never waits for a worker that has not joined
/// it, so a sleeping or descheduled one costs nothing but its help. A forked child starts workers
/// of its own at its first job.
class ThreadPool final : public Pool {
 public:
  /// 0 stands for each CPU that the process may use, by its affinity and its cgroup's quota.
  explicit ThreadPool(size_t thread_count);
  ~ThreadPool() override;

  size_t thread_count() const override { return shares_.size(); }
  /// While the pool serves one caller, the others work alone.
  void parallel_for(size_t count, tenon_task task, void* data) override;

 private:
  /// Returns the error number, if some workers could not be started.
  int start();
  bool claim();
  void await_workers();
  void serve();
  uint32_t await_job(uint32_t last_job);
  void announce();
  void stop();

  /// Whether a job is open to workers, whether its caller sleeps, and how many are inside it.
  static constexpr uint32_t open = 1U << 31;
  static constexpr uint32_t awaited = 1U << 30;
  alignas(cache_line) std::atomic<uint32_t> gate_ = 0;
  std::atomic<uint32_t> job_number_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  tenon_task task_ = nullptr;
  void* data_ = nullptr;
  FloatMode mode_ = FloatMode::standard();

  alignas(cache_line) std::vector<Share> shares_;
  std::vector<pthread_t> threads_;
  std::atomic<size_t> next_worker_ = 1;
  uint32_t generation_ = 0;  // of the process that has the threads
  /// The generation of the process in which a caller has the pool; 0 if none has.
  alignas(cache_line) std::atomic<uint32_t> holder_ = 0;
};

}  // namespace tenon::core
