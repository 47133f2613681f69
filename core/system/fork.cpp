// Threads that delay a fork share one lock, which the forking thread takes for itself.
#include "core/system/fork.hpp"

#include <pthread.h>

#include <ctime>

namespace tenon::core {
namespace {

/// Prefers the forking thread, which a busy process could otherwise keep out for ever.
constexpr pthread_rwlock_t open_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

/// A plugin may itself be waiting for the fork, and most children go on to exec anyway.
constexpr time_t most_delay_seconds = 5;

pthread_rwlock_t gate = open_gate;
uint32_t generation = 1;  // changes only while the process has one thread
thread_local uint32_t delay_depth = 0;
thread_local bool has_closed_gate = false;

void before_fork() {
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += most_delay_seconds;
  has_closed_gate = delay_depth++ == 0 && pthread_rwlock_timedwrlock(&gate, &deadline) == 0;
}

void in_parent() {
  --delay_depth;
  if (has_closed_gate) pthread_rwlock_unlock(&gate);
}

/// The lock would not know this thread, which has a new id, for its owner.
void in_child() {
  ++generation;
  gate = open_gate;
  if (--delay_depth != 0) pthread_rwlock_rdlock(&gate);
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, in_parent, in_child);
}

}  // namespace

uint32_t fork_generation() {
  return generation;
}

void ForkDelay::begin() {
  if (delay_depth++ == 0) pthread_rwlock_rdlock(&gate);
}

void ForkDelay::end() {
  if (--delay_depth == 0) pthread_rwlock_unlock(&gate);
}

}  // namespace tenon::core
