// The kernels whose time goes into arithmetic: products and convolutions.
#pragma once

#include "common/gpu/frame/registry.hpp"

namespace tenon::gpu {

void add_convolutions(const Registry& registry);
void add_matmul(const Registry& registry);

inline void add_dense_kernels(const Registry& registry) {
  add_convolutions(registry);
  add_matmul(registry);
}

}  // namespace tenon::gpu
