// A convolution of channels-last bytes, by whichever algorithm suits it.
#pragma once

#include <variant>

#include "bolt/integer/depthwise.hpp"
#include "bolt/integer/winograd.hpp"
#include "common/integer/product.hpp"

namespace tenon::bolt {

class IntegerConvolution {
 public:
  using Plan = std::variant<integer::Product::Plan, IntegerWinograd::Plan, IntegerDepthwise::Plan>;

  /// These are for a node that has no product_refusal. It reads input 0 of its step.
  static double cost(const sdk::Node& node, size_t threads);
  IntegerConvolution(const sdk::Node& node, const sdk::Environment& environment);

  const integer::Scaling& scaling() const { return scaling_; }

  std::vector<int64_t> output_dims(sdk::Dims input) const;
  Plan plan(sdk::ResizeContext& context) const;
  void run(sdk::RunContext& context, const Plan& plan, const integer::Source& source,
           const integer::Destination& destination) const;

 private:
  using Algorithm = std::variant<integer::Product, IntegerWinograd, IntegerDepthwise>;

  static Algorithm choose(const sdk::Node& node, const sdk::Environment& environment);

  Algorithm algorithm_;
  integer::Scaling scaling_;
  sdk::Window window_;
  bool pads_to_same_;
  std::vector<int64_t> weight_dims_;
};

}  // namespace tenon::bolt
