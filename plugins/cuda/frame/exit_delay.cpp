// An exit handler that waits for a count to reach zero.
#include "cuda/frame/exit_delay.hpp"

#include <unistd.h>
#include <tenon/sdk/error.hpp>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <new>
#include <thread>

namespace tenon::cuda {
namespace {

constinit std::atomic<int> exit_delays = 0;
constinit std::atomic<bool> is_exiting = false;
constinit std::atomic<pid_t> delayed_process = 0;

void await_exit_delays() {
  // A forked child has the count, but not the threads.
  if (delayed_process != getpid() || is_exiting.exchange(true)) return;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (exit_delays > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

/// Handlers run in the reverse of the order in which they came.
void ExitDelay::precede_handlers() {
  delayed_process = getpid();
  if (std::atexit(await_exit_delays) != 0) throw std::bad_alloc();
}

ExitDelay::ExitDelay() {
  ++exit_delays;
  if (!is_exiting) return;
  --exit_delays;
  sdk::fail(TENON_ERROR_CANCELLED, "a kernel cannot be built, since the process is exiting");
}

ExitDelay::~ExitDelay() {
  --exit_delays;
}

}  // namespace tenon::cuda
