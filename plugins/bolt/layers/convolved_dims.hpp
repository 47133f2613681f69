// The shape of a Conv's result, for a step that keeps that result to itself.
#pragma once

#include <tenon/sdk/window.hpp>

#include <algorithm>
#include <vector>

namespace tenon::bolt {

/// `pads_to_same` says whether `auto_pad` is SAME_UPPER or SAME_LOWER.
inline std::vector<int64_t> convolved_dims(const sdk::Window& window, bool pads_to_same,
                                           sdk::Dims input, int64_t channels, sdk::Dims kernel) {
  std::vector<int64_t> dims = {input[0], channels};
  // Other pads do not depend on the output that is named here.
  for (const sdk::WindowAxis& axis : window.resolve(input, input, kernel)) {
    const int64_t padded = axis.pad_begin + axis.input + axis.pad_end;
    const int64_t positions = pads_to_same ? axis.input : padded - axis.span() + 1;
    dims.push_back(sdk::ceil_div(std::max<int64_t>(positions, 0), axis.stride));
  }
  return dims;
}

}  // namespace tenon::bolt
