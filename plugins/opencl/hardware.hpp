// The OpenCL devices of this machine, and what each can do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/gpu/frame/device.hpp"
#include "opencl/api.hpp"

namespace tenon::opencl {

struct Hardware {
  cl_platform_id platform;
  cl_device_id id;
  std::string name;
  std::string description;  ///< with the platform and the driver's version
  bool shares_host_memory;
  bool rounds_division_correctly;
  uint64_t largest_allocation;
  gpu::Limits limits;
};

/// The backend's line in `tenon plugins`. Throws if there is no device.
std::string describe_devices();

/// `choice` is an index into that list, a part of a description, or empty for the first device. The
/// result lives as long as the process.
const Hardware& choose_hardware(std::string_view choice);

}  // namespace tenon::opencl
