// Cuts a layer into tasks: by image, by strips of positions, and by shares of the output panels.
#pragma once

#include <tenon/sdk/context.hpp>

#include <cstdint>
#include <functional>

#include "bolt/blocks.hpp"

namespace tenon::bolt {

struct Workload {
  /// Pieces that share no input, such as images.
  int64_t units = 1;
  /// Pixels, rows or tiles: in a unit, and the most in a strip whose data stay in cache.
  int64_t positions = 1;
  int64_t most_positions = 1;
  Panels panels;
  /// The time of a task with so many positions and output blocks.
  std::function<double(int64_t positions, int64_t blocks)> task_nanoseconds;
};

struct Task {
  int64_t unit;
  int64_t strip;
  Range positions;
  Range panels;
};

class Split {
 public:
  Split() = default;
  /// The split that the estimates make fastest.
  Split(const Workload& workload, size_t threads);

  double nanoseconds() const { return nanoseconds_; }
  int64_t strips() const { return strips_; }
  /// The positions in the longest strip.
  int64_t strip_size() const { return sdk::ceil_div(positions_, strips_); }

  /// Calls `body(task, worker)` for each task.
  template <class Body>
  void run(const sdk::Environment& environment, const Body& body) const {
    const auto count = static_cast<size_t>(units_ * strips_ * shares_);
    if (threaded_) {
      environment.parallel_tasks(count, [&](size_t i, size_t worker) { body(task(i), worker); });
    } else {
      for (size_t i = 0; i < count; ++i) body(task(i), size_t{0});
    }
  }

 private:
  Task task(size_t index) const;

  int64_t units_ = 0;
  int64_t positions_ = 0;
  int64_t panels_ = 0;
  int64_t strips_ = 1;
  int64_t shares_ = 1;
  bool threaded_ = false;
  double nanoseconds_ = 0;
};

/// Scratch memory of which each worker has its own.
class WorkerScratch {
 public:
  WorkerScratch() = default;
  WorkerScratch(sdk::ResizeContext& context, int64_t floats)
      : floats_(static_cast<size_t>(sdk::round_up(floats, 16))),
        offset_(context.reserve_scratch(floats_ * sizeof(float) * context.thread_count())) {}

  float* of(const sdk::RunContext& context, size_t worker) const {
    return context.scratch<float>(offset_) + worker * floats_;
  }

 private:
  size_t floats_ = 0;
  size_t offset_ = 0;
};

}  // namespace tenon::bolt
