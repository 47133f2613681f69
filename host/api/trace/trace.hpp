// A record of a session's runs and their steps, in Chrome's trace event format.
#pragma once

#include <chrono>

#include "core/runtime/frame.hpp"

namespace tenon::api {

class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  /// Each is told of something that has just ended.
  void add_run(Clock::time_point start);
  void add_step(const core::TaskEvent& event);

  std::string json() const;

 private:
  struct Span {
    const core::Step* step;  // null for a whole run
    Clock::time_point start;
    Clock::duration length;
    int thread;
    double flops;
    core::Dims shape;
  };

  void add(Span span);

  std::deque<Span> spans_;
  size_t dropped_ = 0;
};

}  // namespace tenon::api
