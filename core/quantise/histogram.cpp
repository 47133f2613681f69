// The three ways to choose a range.
#include "core/quantise/histogram.hpp"

#include <bit>
#include <limits>

namespace tenon::core::quantise {
namespace {

constexpr uint32_t bin_shift = 16;
constexpr uint32_t bin_sign = 0x8000;
constexpr uint32_t infinite_bin = 0x7F80;  // those of NaN follow

}  // namespace

bool Histogram::add(std::span<const float> reals) {
  uint64_t* const counts = counts_.data();
  const float* const end = reals.data() + reals.size();
  for (const float* real = reals.data(); real != end; ++real) {
    ++counts[std::bit_cast<uint32_t>(*real) >> bin_shift];
    extremes_.include(*real);
  }
  for (uint32_t bin = infinite_bin; bin < bin_sign; ++bin) {
    if (counts[bin] != 0 || counts[bin | bin_sign] != 0) return false;
  }
  return true;
}

/// In rising order.
std::vector<Histogram::Bin> Histogram::filled_bins() const {
  std::vector<Bin> bins;
  for (uint32_t place = 0; place < 2 * bin_sign; ++place) {
    const uint32_t bin = place < bin_sign ? 2 * bin_sign - 1 - place : place - bin_sign;
    if (counts_[bin] == 0) continue;
    const auto at = [&](uint32_t lower_bits) {
      return std::clamp(std::bit_cast<float>(bin << bin_shift | lower_bits), extremes_.low,
                        extremes_.high);
    };
    bins.push_back({at(0x8000), at(0xFFFF), static_cast<double>(counts_[bin])});
  }
  return bins;
}

Range Histogram::percentile_range(double percentile) const {
  std::vector<Bin> bins = filled_bins();
  double total = 0;
  for (const Bin& bin : bins) total += bin.count;
  const auto first_kept = [&] {
    double allowance = total * (100 - percentile) / 100;
    for (const Bin& bin : bins) {
      allowance -= bin.count;
      if (allowance < 0) return bin.outer_edge;
    }
    return 0.0F;
  };
  Range range;
  range.include(first_kept());
  std::reverse(bins.begin(), bins.end());
  range.include(first_kept());
  // A value that is nearly always 0 would lose all that it says.
  return range.reach() > Grid::least_scale ? range : extremes_;
}

/// Tries limits on the magnitude. A number beyond one loses its excess; one within loses a uniform
/// error of variance step^2 / 12, or itself if that is less.
Range Histogram::least_squares_range() const {
  constexpr int tries = 100;
  constexpr float shrinkage = 0.97F;
  const std::vector<Bin> bins = filled_bins();
  Range best = extremes_;
  double least_loss = std::numeric_limits<double>::infinity();
  float limit = extremes_.reach();
  for (int i = 0; i < tries; ++i, limit *= shrinkage) {
    const Range range{std::max(extremes_.low, -limit), std::min(extremes_.high, limit)};
    const double step = Grid::spanning(range, 8).scale;
    double clipped = 0;
    double rounded = 0;
    for (const Bin& bin : bins) {
      const double excess = std::max(std::abs(bin.middle) - limit, 0.0);
      clipped += bin.count * excess * excess;
      rounded += bin.count * std::min(step * step / 12, bin.middle * bin.middle);
    }
    if (clipped >= least_loss) break;
    if (clipped + rounded >= least_loss) continue;
    least_loss = clipped + rounded;
    best = range;
  }
  return best;
}

Range Histogram::choose_range(const Settings& settings) const {
  if (settings.calibration == Calibration::min_max) return extremes_;
  if (settings.calibration == Calibration::percentile) return percentile_range(settings.percentile);
  return least_squares_range();
}

}  // namespace tenon::core::quantise
