// Cuts the output of a batch of matrix products into tasks for the threads.
#pragma once

#include <tenon/sdk/environment.hpp>

#include <algorithm>
#include <cstdint>

namespace tenon::common::gemm {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// One axis of the output, cut into nearly equal parts.
struct Cut {
  int64_t size = 0;
  int64_t unit = 1;  ///< parts begin at multiples of this
  int64_t parts = 1;

  int64_t units() const { return (size + unit - 1) / unit; }
  int64_t longest() const { return std::min((units() + parts - 1) / parts * unit, size); }

  Range part(int64_t index) const {
    if (parts == 1) return {0, size};
    return {units() * index / parts * unit, std::min(units() * (index + 1) / parts * unit, size)};
  }

  /// Uses enough parts that none is longer than `length`, or than one unit.
  void limit(int64_t length) {
    const int64_t most_units = std::max<int64_t>(length / unit, 1);
    parts = std::max(parts, (units() + most_units - 1) / most_units);
  }
};

/// The nanoseconds that a task takes for each of its elements, rows and columns.
struct TaskCost {
  double element = 0;
  double row = 0;
  double column = 0;
};

struct Task {
  int64_t item = 0;  ///< which product of the batch
  Range rows;
  Range columns;
};

/// Neighbouring tasks share their rows.
struct Grid {
  int64_t batch = 1;
  Cut rows;
  Cut columns;
  /// Whether the work is worth waking other threads for.
  bool threaded = false;

  int64_t task_count() const { return batch * rows.parts * columns.parts; }

  Task task(int64_t index) const {
    if (rows.parts == 1 && columns.parts == 1) return {index, rows.part(0), columns.part(0)};
    const int64_t band = index / columns.parts;
    return {band / rows.parts, rows.part(band % rows.parts), columns.part(index % columns.parts)};
  }

  /// Cuts further, in the way that lets `threads` threads finish soonest.
  void share_among(int64_t threads, const TaskCost& cost);

  /// Calls `body(task, worker)` for each task.
  template <class Body>
  void run(const sdk::Environment& environment, const Body& body) const {
    const auto most_bundles = static_cast<int64_t>(environment.thread_count()) * 16;
    const Cut bundles{task_count(), 1, threaded ? std::min(task_count(), most_bundles) : 1};
    environment.parallel_tasks(static_cast<size_t>(bundles.parts), [&](size_t i, size_t worker) {
      const Range bundle = bundles.part(static_cast<int64_t>(i));
      for (int64_t index = bundle.begin; index < bundle.end; ++index) {
        body(task(index), static_cast<int64_t>(worker));
      }
    });
  }
};

}  // namespace tenon::common::gemm
