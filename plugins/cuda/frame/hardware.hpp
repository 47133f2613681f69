// The NVIDIA GPUs of this machine, and what each can do.
#pragma once

#include <string>
#include <string_view>

#include "common/gpu/frame/device.hpp"
#include "cuda/frame/driver.hpp"

namespace tenon::cuda {

struct Hardware {
  int ordinal;
  CUdevice id;
  std::string description;  ///< with the driver's version
  int capability;           ///< 90 for compute capability 9.0
  int64_t shared_bytes;     ///< that one block can have, with dynamic shared memory
  gpu::Limits limits;
};

/// The backend's line in `tenon plugins`. Throws, and says what is missing, if it cannot start.
std::string describe_devices();

/// `choice` is an ordinal, a part of a description, or empty for the first device. The result lives
/// as long as the process.
const Hardware& choose_hardware(std::string_view choice);

}  // namespace tenon::cuda
