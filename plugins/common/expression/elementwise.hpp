// The Elementwise kernel, for any dtype, in plain or channels-last format or in channel blocks.
#pragma once

#include <tenon/sdk/context.hpp>

#include "common/expression/evaluator.hpp"
#include "common/expression/program.hpp"

namespace tenon::common {

class ElementwiseKernel {
 public:
  struct State {
    Evaluator evaluator;
    /// The output's elements, padding lanes included.
    int64_t count;
    size_t grain;
  };

  static constexpr const char* name = "elementwise";

  /// For a blocked output, asks for those inputs in blocks that vary over channels and positions.
  static void accept(const sdk::Node& node, sdk::Offer& offer);
  explicit ElementwiseKernel(const sdk::Node& node);
  State resize(sdk::ResizeContext& context) const;
  void run(sdk::RunContext& context, const State& state) const;

 private:
  Program program_;
  double element_nanoseconds_;
};

}  // namespace tenon::common
