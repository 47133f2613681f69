// What the DFT kernel hands to its code for each instruction set.
#pragma once

#include <tenon/sdk/tensor.hpp>

#include <array>
#include <vector>

namespace tenon::cpu {

/// Of one length.
struct FourierFactors {
  std::vector<int64_t> radices;             // their product is the length
  std::vector<std::array<float, 2>> roots;  // the cosine and sine of each step around a circle
};

/// The lines along one axis of a tensor of real or complex numbers.
template <class Float>
struct Signals {
  int64_t stride() const { return shape.inner * parts; }
  Float* start(int64_t signal) const {
    return data + signal / shape.inner * shape.size * stride() + signal % shape.inner * parts;
  }

  Float* data;
  sdk::AroundAxis shape;  // without the axis of the parts
  int64_t parts;
};

}  // namespace tenon::cpu
