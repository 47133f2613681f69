// Chooses what lies across the lanes in a convolution, by estimating both ways.
#pragma once

#include <cstdint>

#include "cpu/dense/conv/shape.hpp"

namespace tenon::cpu {

/// The choice decides the layout of the weights.
enum class Lanes : uint8_t { channels, positions };

/// Nanoseconds on one core, as docs/op-set.md defines it.
double conv_nanoseconds(const ConvShape& shape, Lanes lanes);

Lanes choose_lanes(const ConvShape& shape);

}  // namespace tenon::cpu
