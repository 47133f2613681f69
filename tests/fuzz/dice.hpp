// Random choices, and the numbers that are likeliest to break a reader.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <random>

namespace tenon::fuzz {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  size_t below(size_t count) { return engine_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(below(static_cast<size_t>(most - least + 1)));
  }
  /// The list is not empty.
  auto& pick(auto& list) { return list[below(std::size(list))]; }

  /// At or beside a power of two at which some type ends, with either sign.
  int64_t extreme_integer() {
    static constexpr std::array exponents = {7, 8, 15, 16, 24, 30, 31, 31, 32, 40, 47, 62, 63, 63};
    const uint64_t size = (uint64_t{1} << pick(exponents)) + static_cast<uint64_t>(between(-1, 1));
    return static_cast<int64_t>(one_in(3) ? 0 - size : size);
  }

  double extreme_real() {
    using Limits = std::numeric_limits<double>;
    static constexpr std::array reals = {0.0,
                                         1e-42,
                                         1e-20,
                                         1e-5,
                                         0.5,
                                         1.0,
                                         3e4,
                                         0x1p31,
                                         0x1p63,
                                         3e38,
                                         Limits::infinity(),
                                         Limits::quiet_NaN()};
    return one_in(3) ? -pick(reals) : pick(reals);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tenon::fuzz
