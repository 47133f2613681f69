// Keeps `exit` from taking NVRTC or the driver apart under a thread that builds a program.
#pragma once

namespace tenon::cuda {

/// `exit` waits while one of these lives, for at most 10 s. Any thread.
class ExitDelay {
 public:
  /// Puts the wait before all the exit handlers that there are so far.
  static void precede_handlers();

  /// Throws if the process is exiting.
  ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
  ~ExitDelay();
};

}  // namespace tenon::cuda
