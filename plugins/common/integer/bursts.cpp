// Lets each burst run until its next step could overflow a lane.
#include "common/integer/bursts.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/integer/tile.hpp"

namespace tenon::common::integer {
namespace {

/// The weights of each sign that have reached the 16-bit lanes of a few columns. Its size is fixed
/// so that the compiler vectorises it.
class LaneWeights {
 public:
  static constexpr int64_t columns = 16;

  /// Returns whether all lanes are still safe.
  bool add(const int32_t* step) {
    Lanes pairs;
    std::memcpy(pairs.data(), step, sizeof pairs);
    int16_t most = 0;
    for (size_t i = 0; i < pairs.size(); ++i) {
      const auto first = static_cast<int16_t>(static_cast<int16_t>(pairs[i] << 8) >> 8);
      const auto second = static_cast<int16_t>(pairs[i] >> 8);
      const auto gain =
          static_cast<int16_t>(std::max<int16_t>(first, 0) + std::max<int16_t>(second, 0));
      const auto positive = static_cast<int16_t>(positive_[i] + gain);
      const auto negative = static_cast<int16_t>(negative_[i] + gain - first - second);
      positive_[i] = positive;
      negative_[i] = negative;
      most = std::max(most, std::max(positive, negative));
    }
    return most <= most_lane_weight;
  }

 private:
  using Lanes = std::array<int16_t, 2 * columns>;

  Lanes positive_{};
  Lanes negative_{};
};

/// The length of a burst of up to `steps`. Packing has made any one step safe.
int64_t burst_length(const int32_t* first, int64_t steps, int64_t columns) {
  for (int64_t column = 0; column < columns && steps > 1; column += LaneWeights::columns) {
    LaneWeights reached;
    int64_t length = 0;
    while (length < steps && reached.add(first + length * columns + column)) ++length;
    steps = std::max<int64_t>(length, 1);
  }
  return steps;
}

}  // namespace

void find_bursts(const int32_t* panel, int64_t steps, uint8_t* lengths) {
  const int64_t columns = panel_width();
  int64_t count = 0;
  for (int64_t step = 0; step < steps; step += lengths[count++]) {
    const int64_t most = std::min<int64_t>(steps - step, UINT8_MAX);
    lengths[count] = static_cast<uint8_t>(burst_length(panel + step * columns, most, columns));
  }
  // Below these the measured gain is lost in the loads and stores that end each burst.
  const double least_mean = vector_target() == HWY_AVX3 ? 2.5 : 5;
  if (static_cast<double>(steps) < least_mean * static_cast<double>(count)) lengths[0] = 0;
}

}  // namespace tenon::common::integer
