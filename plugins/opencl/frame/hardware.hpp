// The OpenCL devices of this machine, and what each can do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "opencl/frame/api.hpp"

namespace tenon::opencl {

/// All of it comes from the driver.
struct Hardware {
  cl_platform_id platform;
  cl_device_id id;
  std::string name;
  std::string description;  ///< with the platform and the driver's version
  std::string vendor;
  std::string extensions;
  bool is_gpu;
  bool shares_host_memory;
  bool has_float64;
  bool rounds_division_correctly;
  int64_t compute_units;
  int64_t megahertz;
  int64_t group_size;  ///< the most work-items in a group
  int64_t group_extents[3];
  int64_t local_bytes;
  uint64_t largest_allocation;
  int64_t image_width;  ///< the largest 2-D image, in pixels; 0 without images
  int64_t image_height;
};

/// The backend's line in `tenon plugins`. Throws if there is no device.
std::string describe_devices();

/// `choice` is an index into that list, a part of a description, or empty for the first device. The
/// result lives as long as the process.
const Hardware& choose_hardware(std::string_view choice);

}  // namespace tenon::opencl
