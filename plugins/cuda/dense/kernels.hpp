// The kernels of a network's bulk: products on tensor cores or in NVIDIA's libraries, and the work
// between them. What they decline goes to the portable kernels.
#pragma once

#include <string>

#include "common/gpu/frame/registry.hpp"
#include "cuda/frame/device.hpp"

namespace tenon::cuda {

/// Above the portable kernels'.
inline constexpr int32_t dense_priority = 2;

/// Empty if Tenon's product or cuDNN can run this Conv.
std::string dense_conv_refusal(const sdk::Node& node, const Device& device);

void add_dense_attention(const gpu::Registry& registry);
void add_dense_conv(const gpu::Registry& registry);
void add_depthwise(const gpu::Registry& registry);
void add_dense_matmul(const gpu::Registry& registry);
void add_rows(const gpu::Registry& registry);

inline void add_dense_kernels(const gpu::Registry& registry) {
  add_dense_attention(registry);
  add_dense_conv(registry);
  add_depthwise(registry);
  add_dense_matmul(registry);
  add_rows(registry);
}

}  // namespace tenon::cuda
