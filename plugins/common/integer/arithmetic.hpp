// The parts of quantised Add, Sub and Mul that a kernel needs to take one into its own step.
#pragma once

#include <tenon/sdk/context.hpp>

#include <array>

#include "common/expression/walk.hpp"
#include "common/integer/runs.hpp"

namespace tenon::common::integer {

/// Whether the operands are quantised to 8 bits, a sum keeps its precision, and any epilogue only
/// clamps.
bool can_combine(const sdk::Node& node);

/// Input `first` is its `a`. For a Sub that must be input 0.
Combination combination_of(const sdk::Node& node, size_t first = 0);

/// Broadcasts two tensors of bytes to output 0, at one set of shapes.
class Combiner {
 public:
  Combiner(const sdk::Tensor& a, const sdk::Tensor& b, const sdk::Tensor& output);

  void run(sdk::RunContext& context, const std::byte* a, const std::byte* b,
           const Combination& combination) const;

 private:
  std::array<Walk, 2> walks_;
};

}  // namespace tenon::common::integer
