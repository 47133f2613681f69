// Searches the numbers of strips and shares for the least time of the busiest thread.
#include "bolt/planning/split.hpp"

#include <cmath>
#include <limits>

#include "common/cost.hpp"

namespace tenon::bolt {

Split::Split(const Workload& workload, size_t threads)
    : units_(workload.units),
      positions_(std::max<int64_t>(workload.positions, 1)),
      panels_(workload.panels.count()),
      nanoseconds_(std::numeric_limits<double>::infinity()) {
  // Cores differ in speed, and one that is early can take over only a task that has not begun. This
  // share of a task is what the last thread is expected to be late by.
  constexpr double lateness = 0.15;
  const auto consider = [&](int64_t strips, int64_t shares, int64_t workers) {
    const double most_panels =
        std::ceil(static_cast<double>(panels_) / static_cast<double>(shares));
    const auto blocks = static_cast<int64_t>(std::ceil(
        most_panels * static_cast<double>(workload.panels.blocks) / static_cast<double>(panels_)));
    const double each = workload.task_nanoseconds(sdk::ceil_div(positions_, strips), blocks);
    const int64_t rounds = sdk::ceil_div(units_ * strips * shares, workers);
    const double time = static_cast<double>(rounds) * (each + common::step_nanoseconds) +
                        (workers > 1 ? common::dispatch_nanoseconds + lateness * each : 0);
    if (time >= nanoseconds_) return;
    nanoseconds_ = time;
    strips_ = strips;
    shares_ = shares;
    threaded_ = workers > 1;
  };

  const int64_t fewest = sdk::ceil_div(positions_, std::max<int64_t>(workload.most_positions, 1));
  const auto workers = static_cast<int64_t>(threads);
  const int64_t most_tasks = workers == 1 ? 1 : 4 * workers;
  for (int64_t strips = fewest; strips <= std::min(positions_, fewest + most_tasks); ++strips) {
    consider(strips, 1, 1);
    if (workers == 1) continue;
    const int64_t most_shares = std::min(panels_, sdk::ceil_div(most_tasks, strips));
    for (int64_t shares = 1; shares <= most_shares; ++shares) {
      consider(strips, shares, workers);
    }
  }
}

Task Split::task(size_t index) const {
  const int64_t piece = static_cast<int64_t>(index) / shares_;
  const int64_t strip = piece % strips_;
  return {piece / strips_, strip, even_part(positions_, strips_, strip),
          even_part(panels_, shares_, static_cast<int64_t>(index) % shares_)};
}

}  // namespace tenon::bolt
