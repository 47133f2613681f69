// Hands jobs to spinning or sleeping workers.
#include "core/environment/threads/thread_pool.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <tenon/sdk/signals.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <system_error>
#include <thread>

#include "core/error.hpp"
#include "core/options.hpp"
#include "core/system/cgroups.hpp"
#include "core/system/fork.hpp"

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

/// False if the condition does not hold within spin_time.
template <class Condition>
bool spin_until(const Condition& holds) {
  std::optional<std::chrono::steady_clock::time_point> start;
  for (size_t spins = 1; !holds(); ++spins) {
    relax();
    if (spins % 64 != 0) continue;
    const auto now = std::chrono::steady_clock::now();
    if (!start) start = now;
    if (now - *start > spin_time) return false;
  }
  return true;
}

/// std::atomic::wait would spin and yield first, and its notify cannot skip the system call.
void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

size_t default_thread_count() {
  std::array<cpu_set_t, 8> allowed{};  // one holds only 1,024 CPUs
  const size_t count = sched_getaffinity(0, sizeof allowed, allowed.data()) == 0
                           ? static_cast<size_t>(CPU_COUNT_S(sizeof allowed, allowed.data()))
                           : std::thread::hardware_concurrency();
  return std::clamp<size_t>(std::min(count, cpu_quota().value_or(count)), 1, most_threads);
}

}  // namespace

ThreadPool::ThreadPool(size_t thread_count)
    : shares_(thread_count != 0 ? thread_count : default_thread_count()) {
  threads_.reserve(shares_.size() - 1);
  if (const int failure = start(); failure != 0) {
    stop();
    fail(TENON_ERROR_OUT_OF_MEMORY, "{} threads cannot be started: {}", shares_.size(),
         std::generic_category().message(failure));
  }
}

ThreadPool::~ThreadPool() {
  if (generation_ == fork_generation()) stop();
}

/// A forked child forgets here whatever its parent's workers were doing.
int ThreadPool::start() {
  generation_ = fork_generation();
  gate_ = job_number_ = sleepers_ = 0;
  next_worker_ = 1;
  threads_.clear();
  const auto body = [](void* pool) -> void* {
    static_cast<ThreadPool*>(pool)->serve();
    return nullptr;
  };
  const sdk::BlockedSignals blocked;
  int failure = 0;
  while (failure == 0 && threads_.size() + 1 < shares_.size()) {
    pthread_t thread{};
    failure = pthread_create(&thread, nullptr, body, this);
    if (failure == 0) threads_.push_back(thread);
  }
  return failure;
}

void ThreadPool::stop() {
  stopping_ = true;
  announce();
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
}

/// A holder from before a fork is gone. A child that cannot start workers does without.
bool ThreadPool::claim() {
  const uint32_t generation = fork_generation();
  if (holder_.exchange(generation, std::memory_order_acquire) == generation) return false;
  if (generation_ != generation) start();
  return true;
}

void ThreadPool::parallel_for(size_t count, tenon_task task, void* data) {
  if (count < 2 || thread_count() == 1 || !claim()) {
    for (size_t i = 0; i < count; ++i) task(data, i, 0);
    return;
  }
  task_ = task;
  data_ = data;
  mode_ = FloatMode::current();
  deal_shares(shares_, count);
  gate_.fetch_or(open, std::memory_order_release);
  announce();
  work_through(shares_, 0, task, data);

  // Every task is taken by now, so the job is done when the last worker has left it.
  gate_.fetch_and(~open, std::memory_order_acq_rel);
  if (gate_.load(std::memory_order_acquire) != 0) await_workers();
  holder_.store(0, std::memory_order_release);
}

/// A worker that takes long has probably lost its CPU, and may need this one.
void ThreadPool::await_workers() {
  if (spin_until([&] { return gate_.load(std::memory_order_acquire) == 0; })) return;
  for (uint32_t gate = gate_ |= awaited; gate != awaited; gate = gate_) {
    futex(gate_, FUTEX_WAIT_PRIVATE, gate);
  }
  gate_ &= ~awaited;
}

void ThreadPool::announce() {
  ++job_number_;
  if (sleepers_ != 0) futex(job_number_, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void ThreadPool::serve() {
  pthread_setname_np(pthread_self(), "tenon");
  const size_t worker = next_worker_++;
  for (uint32_t job = await_job(0); !stopping_; job = await_job(job)) {
    if ((gate_.fetch_add(1, std::memory_order_acquire) & open) != 0) {
      mode_.enter();
      work_through(shares_, worker, task_, data_);
    }
    const bool ends_wait = gate_.fetch_sub(1, std::memory_order_release) == awaited + 1;
    if (ends_wait) futex(gate_, FUTEX_WAKE_PRIVATE, 1);
  }
}

uint32_t ThreadPool::await_job(uint32_t last_job) {
  uint32_t job = last_job;
  const auto has_come = [&] {
    job = job_number_.load(std::memory_order_acquire);
    return job != last_job;
  };
  while (!spin_until(has_come)) {
    ++sleepers_;
    futex(job_number_, FUTEX_WAIT_PRIVATE, last_job);
    --sleepers_;
  }
  return job;
}

}  // namespace tenon::core
