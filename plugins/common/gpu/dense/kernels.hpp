// The kernels whose time goes into arithmetic: products, convolutions and attention.
#pragma once

#include "common/gpu/frame/registry.hpp"

namespace tenon::gpu {

void add_attention(const Registry& registry);
void add_convolutions(const Registry& registry);
void add_matmul(const Registry& registry);

/// Takes a pointwise convolution and the depthwise one after it as one step. It is not among the
/// dense kernels, since it would displace a plugin's own convolutions whatever their priority.
void add_expansion(const Registry& registry);

inline void add_dense_kernels(const Registry& registry) {
  add_attention(registry);
  add_convolutions(registry);
  add_matmul(registry);
}

}  // namespace tenon::gpu
