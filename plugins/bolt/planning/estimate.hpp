// The terms of the cost model, in nanoseconds on the core that docs/op-set.md describes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "bolt/blocks.hpp"
#include "common/cost.hpp"

namespace tenon::bolt {

/// For work that takes as long as so many multiply-adds of whole vectors.
inline double vector_nanoseconds(int64_t operations) {
  return common::arithmetic_nanoseconds(2.0 * static_cast<double>(operations * lanes()), 0.92);
}

inline int64_t vector_bytes(int64_t vectors) {
  return vectors * lanes() * static_cast<int64_t>(sizeof(float));
}

/// The bytes that a task may keep in use and expect to find in its core's second-level cache.
int64_t cache_budget();

/// What arithmetic does not hide of reading or writing one vector of a tensor that has `vectors`.
inline double access_nanoseconds(int64_t vectors) {
  const double exposed = vector_bytes(vectors) <= cache_budget() ? 0.15 : 0.5;
  return exposed * common::traffic_nanoseconds(static_cast<double>(vector_bytes(1)));
}

/// For arithmetic on weights that stream from main memory while it runs.
inline double with_streamed_weights(double arithmetic, int64_t vectors) {
  const double stream =
      1.5 * common::traffic_nanoseconds(static_cast<double>(vector_bytes(vectors)));
  return std::max(arithmetic, stream) + 0.15 * std::min(arithmetic, stream);
}

}  // namespace tenon::bolt
