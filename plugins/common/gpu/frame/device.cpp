// The parts of a device that are the same in every plugin.
#include "common/gpu/frame/device.hpp"

#include <algorithm>

namespace tenon::gpu {

void Fault::throw_if_set() const {
  if (is_set == 0) return;
  sdk::fail(TENON_ERROR_INVALID_INPUT, "index ", index, " is out of range for an axis of size ",
            size);
}

Memory Device::upload_image(tenon_dtype /*dtype*/, Extent /*size*/, const void* /*pixels*/) const {
  sdk::fail(TENON_ERROR_UNSUPPORTED, "the ", backend(), " backend has no images");
}

double Device::cost(double flops, double bytes) const {
  const Limits& rates = limits();
  return rates.launch_nanoseconds +
         std::max(flops / rates.flops_per_nanosecond, bytes / rates.bytes_per_nanosecond);
}

}  // namespace tenon::gpu
