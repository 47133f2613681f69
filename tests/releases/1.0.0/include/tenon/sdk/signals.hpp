// Keeps the application's signals away from threads that are not its own.
#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace tenon::sdk {

/// Start threads while one of these lives, since a thread starts with its maker's mask.
///
/// A signal that is sent to the process is for the application's threads, whose waits it may be
/// meant to end. The exceptions report a thread's own faults, or sample it for a profiler.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t signals;
    sigfillset(&signals);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
      sigdelset(&signals, own);
    }
    pthread_sigmask(SIG_BLOCK, &signals, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace tenon::sdk
