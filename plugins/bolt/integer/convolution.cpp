// Chooses an integer convolution's algorithm, and resolves its geometry.
#include "bolt/integer/convolution.hpp"

#include "bolt/layers/convolved_dims.hpp"

namespace tenon::bolt {

double IntegerConvolution::cost(const sdk::Node& node, size_t threads) {
  return IntegerDepthwise::suits(integer::Filter(node)) ? IntegerDepthwise::cost(node, threads)
                                                        : integer::Product::cost(node, threads);
}

IntegerConvolution::Algorithm IntegerConvolution::choose(const sdk::Node& node,
                                                         const sdk::Environment& environment) {
  if (IntegerDepthwise::suits(integer::Filter(node))) return IntegerDepthwise(node, environment);
  if (IntegerWinograd::suits({node, environment})) return IntegerWinograd(node, environment);
  return integer::Product(node, environment);
}

IntegerConvolution::IntegerConvolution(const sdk::Node& node, const sdk::Environment& environment)
    : algorithm_(choose(node, environment)),
      scaling_(node),
      window_(node),
      pads_to_same_(node.attribute<std::string>("auto_pad").starts_with("SAME")),
      weight_dims_(node.input(1).dims().begin(), node.input(1).dims().end()) {}

std::vector<int64_t> IntegerConvolution::output_dims(sdk::Dims input) const {
  const sdk::Dims kernel = sdk::Dims(weight_dims_).subspan(2);
  return convolved_dims(window_, pads_to_same_, input, weight_dims_[0], kernel);
}

IntegerConvolution::Plan IntegerConvolution::plan(sdk::ResizeContext& context) const {
  const sdk::Dims input = context.input(0).dims();
  const auto axes = window_.resolve(input, output_dims(input), sdk::Dims(weight_dims_).subspan(2));
  const integer::Images images = integer::Images::of(input[0], axes);
  return std::visit([&](const auto& algorithm) -> Plan { return algorithm.plan(images, context); },
                    algorithm_);
}

void IntegerConvolution::run(sdk::RunContext& context, const Plan& plan,
                             const integer::Source& source,
                             const integer::Destination& destination) const {
  std::visit(
      [&]<class Chosen>(const Chosen& algorithm) {
        algorithm.run(context, std::get<typename Chosen::Plan>(plan), source, destination);
      },
      algorithm_);
}

}  // namespace tenon::bolt
