// A child finds no mutex locked.
#include "core/system/fork.hpp"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <latch>
#include <thread>

namespace tenon::core {
namespace {

TEST_CASE("a fork waits for a thread that holds a mutex, and may take another") {
  Mutex outer;
  Mutex inner;
  bool is_whole = false;
  std::latch locked(1);
  const std::jthread holder([&] {
    const std::lock_guard first(outer);
    locked.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const std::lock_guard second(inner);
    is_whole = true;
  });
  locked.wait();
  const uint32_t generation = fork_generation();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const std::lock_guard lock(outer);
    _exit(is_whole && fork_generation() > generation ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(fork_generation() == generation);
  const std::lock_guard lock(outer);
}

}  // namespace
}  // namespace tenon::core
