// The cost estimate that docs/op-set.md defines, and the least work that is worth a thread.
#pragma once

#include <tenon/sdk/node.hpp>

#include <algorithm>
#include <cstddef>

#include "common/isa.hpp"

namespace tenon::common {

/// What a step costs before it touches an element.
inline constexpr double step_nanoseconds = 50;
/// What it costs to start the pool's threads and wait for them.
inline constexpr double dispatch_nanoseconds = 1500;

/// On one core. A multiply-add counts as two, and `efficiency` is the share of peak reached.
inline double arithmetic_nanoseconds(double flops, double efficiency = 1) {
  constexpr double flops_per_lane_nanosecond = 2 * 2 * 2.5;
  return flops / (flops_per_lane_nanosecond * static_cast<double>(vector_lanes()) * efficiency);
}

/// On one core, for bytes read and written.
constexpr double traffic_nanoseconds(double bytes) {
  return bytes / 16;
}

/// The cost of a step that takes `nanoseconds` on one core, and uses threads where they pay.
constexpr double step_cost(double nanoseconds, size_t threads) {
  const double shared = nanoseconds / static_cast<double>(threads) + dispatch_nanoseconds;
  return step_nanoseconds + std::min(nanoseconds, shared);
}

/// The cost of a step whose arithmetic and memory traffic overlap.
inline double estimate_cost(double flops, double bytes, size_t threads, double efficiency = 1) {
  const double arithmetic = arithmetic_nanoseconds(flops, efficiency);
  return step_cost(std::max(arithmetic, traffic_nanoseconds(bytes)), threads);
}

/// The elements of an operand at its hint shape, padding lanes included.
inline double hint_count(const sdk::Operand& operand, tenon_format format = TENON_FORMAT_PLAIN) {
  const sdk::Dims dims = operand.hint();
  const int64_t lanes = TENON_FORMAT_LANES(format);
  double count = 1;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const bool padded = axis == 1 && lanes != 0;
    count *= static_cast<double>(padded ? sdk::round_up(dims[axis], lanes) : dims[axis]);
  }
  return count;
}

inline double hint_bytes(const sdk::Operand& operand, tenon_format format = TENON_FORMAT_PLAIN) {
  return hint_count(operand, format) * static_cast<double>(sdk::byte_size(operand.dtype()));
}

/// The bytes of all of a node's inputs and outputs at their hint shapes.
inline double hint_bytes(const sdk::Node& node) {
  double bytes = 0;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i)) bytes += hint_bytes(node.input(i));
  }
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (node.has_output(i)) bytes += hint_bytes(node.output(i));
  }
  return bytes;
}

/// The `grain` for parallel_for, where each item takes about `item_nanoseconds`.
constexpr size_t grain_for(double item_nanoseconds) {
  return static_cast<size_t>(2 * dispatch_nanoseconds / std::max(item_nanoseconds, 0.01)) + 1;
}

/// The tasks into which to cut `nanoseconds` of work: one, unless threads pay.
constexpr size_t task_count(double nanoseconds, size_t threads) {
  const double most = threads == 1 ? 1 : 4 * static_cast<double>(threads);
  return static_cast<size_t>(std::clamp(nanoseconds / (2 * dispatch_nanoseconds), 1.0, most));
}

}  // namespace tenon::common
