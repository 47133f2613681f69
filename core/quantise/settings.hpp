// What the quantiser is asked to do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core::quantise {

enum class Mode : uint8_t { static_int8, dynamic_int8, weights_int8, weights_int4 };
enum class Calibration : uint8_t { min_max, percentile, least_squares };

/// tenon/quantize.h describes each under its key.
struct Settings {
  /// Sets one from its key and text. Throws if either is wrong.
  void set(std::string_view key, std::string_view text);

  Mode mode = Mode::static_int8;
  Calibration calibration = Calibration::least_squares;
  double percentile = 99.999;
  int64_t block_size = 32;
  bool rounds_inputs = false;
  std::vector<std::string> kept_patterns;
  size_t kept_worst = 0;
};

}  // namespace tenon::core::quantise
