// Keeps the library whole in a forked child, where all threads but one have vanished.
#pragma once

#include <cstdint>
#include <mutex>

namespace tenon::core {

/// Starts at 1, and is higher in a child than in its parent.
uint32_t fork_generation();

/// A fork waits while one of these lives. So it should not live long, nor around a call to the
/// application, whose locks the forking thread may hold.
class ForkDelay {
 public:
  ForkDelay() { begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { end(); }

  static void begin();
  static void end();
};

/// A mutex that no child finds locked: to hold it is a ForkDelay.
class Mutex {
 public:
  void lock() {
    ForkDelay::begin();
    mutex_.lock();
  }

  void unlock() {
    mutex_.unlock();
    ForkDelay::end();
  }

 private:
  std::mutex mutex_;
};

}  // namespace tenon::core
