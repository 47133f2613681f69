// The search for the cuts that balance the threads.
#include "common/gemm/grid.hpp"

#include <tenon/sdk/tensor.hpp>

#include <numeric>

#include "common/cost.hpp"

namespace tenon::common::gemm {
namespace {

/// Nanoseconds to start the other threads and to bring their results back.
constexpr double threading_cost = 2 * dispatch_nanoseconds;
/// Nanoseconds to take a task and set it up.
constexpr double task_overhead = 100;
/// Threads start and run unevenly, and the others idle for this part of the slowest one's last
/// task.
constexpr double straggling = 0.1;

double estimate(const Grid& grid, int64_t threads, const TaskCost& cost) {
  const auto time = [&](double rows, double columns) {
    return rows * columns * cost.element + rows * cost.row + columns * cost.column + task_overhead;
  };
  const double longest =
      time(static_cast<double>(grid.rows.longest()), static_cast<double>(grid.columns.longest()));
  const double mean =
      time(static_cast<double>(grid.rows.size) / static_cast<double>(grid.rows.parts),
           static_cast<double>(grid.columns.size) / static_cast<double>(grid.columns.parts));
  const auto rounds = static_cast<double>(sdk::ceil_div(grid.task_count(), threads));
  const double busy = (rounds - 1) * mean + longest;
  return threads == 1 ? busy : busy + straggling * longest + threading_cost;
}

}  // namespace

void Grid::share_among(int64_t threads, const TaskCost& cost) {
  if (threads == 1) return;
  double best = estimate(*this, 1, cost);
  if (best < 2 * threading_cost) return;

  const Grid coarsest = *this;
  Grid trial = coarsest;
  trial.threaded = true;
  const int64_t most_row_parts = std::min(rows.units(), rows.parts + 2 * threads);
  for (; trial.rows.parts <= most_row_parts; ++trial.rows.parts) {
    // Worth trying: no further cut, and those that give each thread a whole number of tasks.
    const int64_t even = threads / std::gcd(threads, batch * trial.rows.parts);
    for (const int64_t multiple : {0, 1, 2, 3, 4, 6}) {
      trial.columns.parts = std::clamp(even * multiple, coarsest.columns.parts, columns.units());
      const double time = estimate(trial, threads, cost);
      if (time >= best) continue;
      best = time;
      *this = trial;
    }
  }
}

}  // namespace tenon::common::gemm
