// Checks and prices a convolution.
#include "cuda/dense/conv_terms.hpp"

#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/frame/registry.hpp"
#include "cuda/dense/octets.hpp"

namespace tenon::cuda {

bool check_conv(const sdk::Node& node, sdk::Offer& offer, const Device& device, int32_t most_axes) {
  const sdk::Operand weights = node.input(1);
  if (device.wants_portable()) {
    offer.decline("the options ask for the portable kernel");
  } else if (!has_octets(weights.dtype())) {
    offer.decline("takes float32, float16 and bfloat16");
  } else if (!weights.is_constant() || sdk::product(weights.dims()) == 0) {
    offer.decline("takes constant weights that are not empty");
  } else if (weights.rank() < 3 || weights.rank() > 2 + most_axes ||
             node.input(0).rank() != weights.rank()) {
    offer.decline("takes 1 to ", most_axes, " spatial axes, whose number is known");
  }
  return !offer.declined();
}

void offer_conv(const sdk::Node& node, sdk::Offer& offer, const Device& device, double pace) {
  if (offer.format() == TENON_FORMAT_PLAIN) {
    if (device.algorithm().empty()) return offer.decline("takes channels-last");
    // The user has named an algorithm. This offer is never taken, but it hides the portable
    // kernel's, which might win by sparing conversions.
    constexpr double never = 1e14;
    return offer.set_cost(never);
  }
  const double flops = 2 * static_cast<double>(sdk::product(node.output(0).hint())) *
                       static_cast<double>(sdk::product(node.input(1).dims().subspan(1)));
  offer.set_cost(pace * device.cost(flops, gpu::hint_bytes(node)));
  offer.will_pack(1);
  gpu::Epilogue::share_format(node, offer);
}

std::vector<sdk::WindowAxis> image_axes(const sdk::Window& window, sdk::Dims input,
                                        sdk::Dims weights, sdk::Dims output) {
  std::vector<sdk::WindowAxis> axes = window.resolve(input, output, weights.subspan(2));
  if (axes.size() == 1) axes.insert(axes.begin(), sdk::WindowAxis());
  return axes;
}

}  // namespace tenon::cuda
