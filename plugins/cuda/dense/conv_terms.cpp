// Checks and prices a convolution.
#include "cuda/dense/conv_terms.hpp"

#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/frame/registry.hpp"
#include "common/gpu/frame/window.hpp"
#include "cuda/dense/octets.hpp"

namespace tenon::cuda {

std::string conv_refusal(const sdk::Node& node, const Device& device, int32_t most_axes) {
  const sdk::Operand weights = node.input(1);
  if (device.wants_portable()) return "the options ask for the portable kernel";
  if (!has_octets(weights.dtype())) return "takes float32, float16 and bfloat16";
  if (!weights.is_constant() || sdk::product(weights.dims()) == 0) {
    return "takes constant weights that are not empty";
  }
  if (weights.rank() < 3 || weights.rank() > 2 + most_axes ||
      node.input(0).rank() != weights.rank()) {
    return sdk::text("takes 1 to ", most_axes, " spatial axes, whose number is known");
  }
  return "";
}

void offer_conv(const sdk::Node& node, sdk::Offer& offer, const Device& device, double pace) {
  const double flops = 2 * static_cast<double>(sdk::product(node.output(0).hint())) *
                       static_cast<double>(sdk::product(node.input(1).dims().subspan(1)));
  offer.set_cost(pace * device.cost(flops, gpu::hint_bytes(node)));
  offer.will_pack(1);
  gpu::Epilogue::share_format(node, offer);
}

std::vector<sdk::WindowAxis> image_axes(const sdk::Window& window, sdk::Dims input,
                                        sdk::Dims weights, sdk::Dims output) {
  std::vector<sdk::WindowAxis> axes = window.resolve(input, output, weights.subspan(2));
  gpu::require_narrow_window(axes);
  if (axes.size() == 1) axes.insert(axes.begin(), sdk::WindowAxis());
  return axes;
}

}  // namespace tenon::cuda
