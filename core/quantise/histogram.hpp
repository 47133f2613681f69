// Counts the numbers that a value holds in the calibration runs, and chooses its range from them.
#pragma once

#include <span>
#include <vector>

#include "core/quantise/grid.hpp"
#include "core/quantise/settings.hpp"

namespace tenon::core::quantise {

/// A bin is the upper 16 bits of a float, and so under 1% wide at any magnitude: the range need not
/// be known beforehand, and an outlier costs the rest no resolution.
class Histogram {
 public:
  /// Returns whether all so far are finite.
  bool add(std::span<const float> reals);

  Range choose_range(const Settings& settings) const;

 private:
  struct Bin {
    double middle;
    float outer_edge;  // the one farther from 0
    double count;
  };

  std::vector<Bin> filled_bins() const;
  Range percentile_range(double percentile) const;
  Range least_squares_range() const;

  std::vector<uint64_t> counts_ = std::vector<uint64_t>(size_t{1} << 16);
  Range extremes_;
};

}  // namespace tenon::core::quantise
