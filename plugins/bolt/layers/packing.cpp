// Packs biases.
#include "bolt/layers/packing.hpp"

namespace tenon::bolt {

PackedFloats pack_bias(const sdk::NodeStore& store, int64_t channels) {
  const auto pack = [&](float* packed) {
    if (!store.node().has_input(2)) return;
    const std::span<const float> bias = store.node().constant<float>(2);
    if (std::ssize(bias) != channels) {
      sdk::fail(TENON_ERROR_INVALID_MODEL, "the bias has ", bias.size(), " values for ", channels,
                " output channels");
    }
    std::copy(bias.begin(), bias.end(), packed);
  };
  return {store, "bias", block_count(channels) * lanes(), pack};
}

}  // namespace tenon::bolt
