// Hands jobs to spinning or sleeping workers.
#include "core/runtime/threads/thread_pool.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// Longer than the serial steps between two jobs of one run, and than the gap between two runs.
constexpr std::chrono::microseconds spin_time{500};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// std::atomic::wait would spin and yield first, and its notify cannot skip the system call.
void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

/// In CPUs, rounded up; the largest number if there is none.
size_t cgroup_quota() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<size_t>((quota + period - 1) / period) : SIZE_MAX;
}

size_t default_thread_count() {
  cpu_set_t allowed;
  const size_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? static_cast<size_t>(CPU_COUNT(&allowed))
                           : std::thread::hardware_concurrency();
  return std::max<size_t>(std::min(count, cgroup_quota()), 1);
}

}  // namespace

ThreadPool::ThreadPool(size_t thread_count)
    : shares_(thread_count != 0 ? thread_count : default_thread_count()),
      threads_(std::make_unique<std::vector<std::thread>>()),
      process_(getpid()) {
  try {
    for (size_t worker = 1; worker < shares_.size(); ++worker) {
      threads_->emplace_back([this, worker] { serve(worker); });
    }
  } catch (const std::exception& error) {
    stop();
    fail(TENON_ERROR_OUT_OF_MEMORY, "{} threads cannot be started: {}", shares_.size(),
         error.what());
  }
}

ThreadPool::~ThreadPool() {
  stop();
}

void ThreadPool::stop() {
  if (getpid() != process_) {
    // A forked child has the handles but not the threads: it can neither join nor destroy them.
    [[maybe_unused]] const auto* abandoned = threads_.release();
    return;
  }
  stopping_ = true;
  announce();
  for (std::thread& thread : *threads_) thread.join();
}

void ThreadPool::parallel_for(size_t count, tenon_task task, void* data) {
  if (count < 2 || thread_count() == 1 || busy_.exchange(true, std::memory_order_acquire)) {
    for (size_t i = 0; i < count; ++i) task(data, i, 0);
    return;
  }
  task_ = task;
  data_ = data;
  deal_shares(shares_, count);
  gate_.fetch_or(open, std::memory_order_release);
  announce();
  work_through(shares_, 0, task, data);

  // Every task is taken by now, so the job is done when the last worker has left it.
  gate_.fetch_and(~open, std::memory_order_acq_rel);
  for (size_t spins = 0; gate_.load(std::memory_order_acquire) != 0; ++spins) {
    spins < 4096 ? relax() : std::this_thread::yield();
  }
  busy_.store(false, std::memory_order_release);
}

void ThreadPool::announce() {
  ++job_number_;
  if (sleepers_ != 0) futex(job_number_, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void ThreadPool::serve(size_t worker) {
  for (uint32_t job = await_job(0); !stopping_; job = await_job(job)) {
    if ((gate_.fetch_add(1, std::memory_order_acquire) & open) != 0) {
      work_through(shares_, worker, task_, data_);
    }
    gate_.fetch_sub(1, std::memory_order_release);
  }
}

uint32_t ThreadPool::await_job(uint32_t last_job) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  for (size_t spins = 1;; ++spins) {
    const uint32_t job = job_number_.load(std::memory_order_acquire);
    if (job != last_job) return job;
    relax();
    if (spins % 64 == 0 && std::chrono::steady_clock::now() > deadline) {
      ++sleepers_;
      futex(job_number_, FUTEX_WAIT_PRIVATE, last_job);
      --sleepers_;
    }
  }
}

}  // namespace tenon::core
