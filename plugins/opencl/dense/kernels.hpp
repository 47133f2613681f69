// The kernels whose time goes into arithmetic: products and convolutions.
#pragma once

#include "opencl/frame/registry.hpp"

namespace tenon::opencl {

inline void add_dense_kernels(const Registry& /*registry*/) {}

}  // namespace tenon::opencl
