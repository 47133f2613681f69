// Puts OpenCL's error codes into words.
#include "opencl/api.hpp"

#include <tenon/sdk/error.hpp>

namespace tenon::opencl {

void fail_call(cl_int status, const char* action) {
  const auto fail = [&](tenon_status kind, const char* cause) {
    return sdk::Error(kind,
                      sdk::text("cannot ", action, ": ", cause, " (OpenCL error ", status, ")"));
  };
  switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_INVALID_BUFFER_SIZE:
      throw fail(TENON_ERROR_OUT_OF_MEMORY, "the device is out of memory");
    case CL_OUT_OF_HOST_MEMORY:
      throw fail(TENON_ERROR_OUT_OF_MEMORY, "the driver is out of host memory");
    case CL_OUT_OF_RESOURCES:
      throw fail(TENON_ERROR_OUT_OF_MEMORY, "the device is out of memory or other resources");
    case CL_DEVICE_NOT_AVAILABLE:
      throw fail(TENON_ERROR_NO_BACKEND, "the device is not available");
    case CL_COMPILER_NOT_AVAILABLE:
      throw fail(TENON_ERROR_NO_BACKEND, "the driver has no compiler");
    default:
      throw fail(TENON_ERROR_PLUGIN, "the driver refused");
  }
}

}  // namespace tenon::opencl
