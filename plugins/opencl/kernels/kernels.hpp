// The kernels whose time goes into memory traffic.
#pragma once

#include "opencl/frame/registry.hpp"

namespace tenon::opencl {

void add_elementwise(const Registry& registry);

inline void add_general_kernels(const Registry& registry) {
  add_elementwise(registry);
}

}  // namespace tenon::opencl
