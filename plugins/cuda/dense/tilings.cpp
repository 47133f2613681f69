// The tilings that are worth trying, and a model of their time in an H100's cycles.
#include "cuda/dense/tilings.hpp"

#include <algorithm>

namespace tenon::cuda {
namespace {

/// A small tile has a long ring, since it is for products that wait for memory's latency.
constexpr Tiling known_tiles[] = {{64, 32, 8},   {64, 64, 6},   {64, 64, 3},  {64, 96, 5},
                                  {64, 128, 4},  {128, 32, 3},  {128, 64, 3}, {128, 96, 3},
                                  {128, 128, 3}, {128, 192, 5}, {128, 256, 4}};

/// A multiprocessor does the work of all its blocks, and waits once for each wave of them.
double estimated_cycles(const Tiling& tiling, const ProductShape& shape, const Hardware& hardware) {
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const int64_t blocks =
      sdk::ceil_div(shape.tiles(tiling) * tiling.splits, hardware.limits.compute_units);
  const int64_t fitting =
      hardware.shared_bytes / (ring_bytes(tiling, shape) + tiling.inbox_bytes());
  const int64_t waves = sdk::ceil_div(blocks, std::min(resident_blocks(tiling), fitting));
  const double steps = real(sdk::ceil_div(shape.steps(), tiling.splits));
  const double sums = real(tiling.rows * tiling.columns);
  const double step = std::max(sums / 28, real(tiling.stage_bytes()) / 45);
  const double work = steps * step + sums / real(tiling.splits) / 8;
  const double exchange = tiling.splits > 1 ? 400 + sums / 4 + 60 * real(tiling.splits) : 0;
  const double latency = 2500 + steps * 300 / real(tiling.stages - 1) + sums / 16 + exchange;
  return real(blocks) * work + real(waves) * latency;
}

}  // namespace

int64_t resident_blocks(const Tiling& tiling) {
  constexpr int64_t registers = 65536;
  constexpr int64_t beside_sums = 64;
  return std::max<int64_t>(registers / tiling.threads() / (tiling.columns / 2 + beside_sums), 1);
}

int64_t ring_bytes(const Tiling& tiling, const ProductShape& shape) {
  return std::min(tiling.stages, sdk::ceil_div(shape.steps(), tiling.splits)) *
         tiling.stage_bytes();
}

std::vector<Tiling> rank_tilings(const ProductShape& shape, const Hardware& hardware) {
  std::vector<Tiling> tilings;
  for (Tiling tiling : known_tiles) {
    // A ring that is never full makes two tiles one.
    const bool repeats = !tilings.empty() && tilings.back().rows == tiling.rows &&
                         tilings.back().columns == tiling.columns && shape.steps() <= tiling.stages;
    if (repeats) continue;
    if (tiling.columns >= 2 * sdk::round_up(shape.columns, Tiling::column_multiple)) continue;
    const bool may_split = tiling.rows == 64 && tiling.stages > 3;
    for (; tiling.splits <= std::min<int64_t>(may_split ? 8 : 1, shape.steps());
         tiling.splits *= 2) {
      const int64_t blocks = shape.tiles(tiling) * tiling.splits;
      if (tiling.splits > 1 && blocks > hardware.limits.compute_units) break;
      tilings.push_back(tiling);
    }
  }
  std::ranges::stable_sort(
      tilings, {}, [&](const Tiling& tiling) { return estimated_cycles(tiling, shape, hardware); });
  return tilings;
}

void list_tilings(std::vector<std::string>& names, const ProductShape& shape,
                  const Hardware& hardware, tenon_tune_effort effort) {
  constexpr size_t most_when_fast = 6;
  std::vector<Tiling> tilings = rank_tilings(shape, hardware);
  if (effort == TENON_TUNE_FAST && tilings.size() > most_when_fast) tilings.resize(most_when_fast);
  for (const Tiling& tiling : tilings) names.push_back(tiling.name());
}

}  // namespace tenon::cuda
