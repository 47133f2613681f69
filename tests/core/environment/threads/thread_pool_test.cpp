// The promises of parallel_for.
#include "core/environment/threads/thread_pool.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

namespace tenon::core {
namespace {

/// Whether each task ran once, and no two at once as one worker.
bool runs_properly(ThreadPool& pool, size_t count) {
  struct Tally {
    std::vector<int> runs;
    std::vector<std::atomic<bool>> busy;
    std::atomic<bool> clashed = false;
  } tally{std::vector<int>(count), std::vector<std::atomic<bool>>(pool.thread_count())};
  const auto task = [](void* data, size_t index, size_t worker) {
    Tally& shared = *static_cast<Tally*>(data);
    if (shared.busy.at(worker).exchange(true)) shared.clashed = true;
    ++shared.runs.at(index);
    shared.busy[worker] = false;
  };
  pool.parallel_for(count, task, &tally);
  return !tally.clashed &&
         std::count(tally.runs.begin(), tally.runs.end(), 1) == std::ssize(tally.runs);
}

TEST_CASE("every task runs once") {
  for (const size_t threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (size_t count = 0; count < 300; ++count) REQUIRE(runs_properly(pool, count));
  }
}

TEST_CASE("callers may share a pool") {
  ThreadPool pool(3);
  std::atomic<int> faults = 0;
  const auto call = [&] {
    for (int i = 0; i < 300; ++i) faults += runs_properly(pool, 40) ? 0 : 1;
  };
  std::thread other(call);
  call();
  other.join();
  CHECK(faults == 0);
}

TEST_CASE("a worker that has gone to sleep wakes for the next job") {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<bool> has_helped = false;
  const auto task = [](void* data, size_t /*index*/, size_t worker) {
    auto& helped = *static_cast<std::atomic<bool>*>(data);
    if (worker == 1) helped = true;
    if (!helped) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  pool.parallel_for(20000, task, &has_helped);
  CHECK(has_helped);
}

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

TEST_CASE("a caller sleeps until a slow worker has finished") {
  struct Job {
    std::atomic<bool> has_begun = false;
    bool has_ended = false;
  };
  const auto task = [](void* data, size_t /*index*/, size_t worker) {
    Job& job = *static_cast<Job*>(data);
    if (worker == 0) return job.has_begun.wait(false);
    if (job.has_begun.exchange(true)) return;
    job.has_begun.notify_one();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    job.has_ended = true;
  };
  ThreadPool pool(2);
  const double start = thread_seconds();
  for (int round = 0; round < 3; ++round) {
    Job job;
    pool.parallel_for(2, task, &job);
    CHECK(job.has_ended);
  }
  CHECK(thread_seconds() - start < 0.05);
}

}  // namespace
}  // namespace tenon::core
