// The bounds within which kernels can place a sliding window with 32-bit numbers.
#pragma once

#include <tenon/sdk/window.hpp>

#include <algorithm>
#include <span>

#include "common/gpu/frame/launch.hpp"

namespace tenon::gpu {

/// Throws unless every position that the taps meet fits, padding included.
inline void require_narrow_window(std::span<const sdk::WindowAxis> axes) {
  for (const sdk::WindowAxis& axis : axes) {
    const int64_t longest = narrow(std::max(axis.input, axis.output));
    narrow(longest + axis.pad_begin + axis.pad_end + narrow(axis.span()) + axis.stride +
           axis.dilation);
  }
}

}  // namespace tenon::gpu
