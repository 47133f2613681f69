// Lists the devices of every platform, GPUs first, and picks the one that the user names.
#include "opencl/hardware.hpp"

#include <tenon/sdk/error.hpp>
#include <tenon/sdk/once.hpp>

#include <algorithm>
#include <array>
#include <vector>

#include "common/gpu/frame/choice.hpp"

namespace tenon::opencl {
namespace {

template <class T>
T ask(cl_device_id id, cl_device_info key) {
  return query<T>(clGetDeviceInfo, id, key);
}

gpu::Limits limits_of(cl_device_id id, bool shares_host_memory) {
  const auto extents = ask<std::array<size_t, 8>>(id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  gpu::Limits limits{
      .is_gpu = (ask<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
      .has_float64 =
          ask<std::string>(id, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos,
      .compute_units = ask<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS),
      .gigahertz = std::max(ask<cl_uint>(id, CL_DEVICE_MAX_CLOCK_FREQUENCY) / 1000.0, 0.5),
      .group_size = static_cast<int64_t>(ask<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
      .group_extents = {static_cast<int64_t>(extents[0]), static_cast<int64_t>(extents[1]),
                        static_cast<int64_t>(extents[2])},
      .local_bytes = static_cast<int64_t>(ask<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE))};
  if (ask<cl_bool>(id, CL_DEVICE_IMAGE_SUPPORT) != 0) {
    limits.image_width = static_cast<int64_t>(ask<size_t>(id, CL_DEVICE_IMAGE2D_MAX_WIDTH));
    limits.image_height = static_cast<int64_t>(ask<size_t>(id, CL_DEVICE_IMAGE2D_MAX_HEIGHT));
  }
  // OpenCL tells neither lanes nor bandwidth, so these are typical of each kind of device.
  const auto units = static_cast<double>(limits.compute_units);
  limits.launch_nanoseconds = 5000;
  limits.flops_per_nanosecond = units * limits.gigahertz * (limits.is_gpu ? 128 : 8);
  limits.bytes_per_nanosecond = shares_host_memory ? 16 : 12 * units;
  return limits;
}

Hardware inspect(cl_platform_id platform, cl_device_id id) {
  Hardware device{.platform = platform, .id = id, .name = ask<std::string>(id, CL_DEVICE_NAME)};
  device.description = sdk::text(device.name, " (",
                                 query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
                                 ", driver ", ask<std::string>(id, CL_DRIVER_VERSION), ")");
  device.shares_host_memory = ask<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  device.rounds_division_correctly = (ask<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) &
                                      CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  device.largest_allocation = ask<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  device.limits = limits_of(id, device.shares_host_memory);
  return device;
}

/// A list that cannot be had is empty, so that one broken driver does not hide the others.
template <class Id, class Function, class... Arguments>
std::vector<Id> list_ids(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  if (count == 0 || function(arguments..., count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return ids;
}

std::vector<Hardware> find_devices() {
  const auto platforms = list_ids<cl_platform_id>(clGetPlatformIDs);
  if (platforms.empty()) {
    sdk::fail(TENON_ERROR_NO_BACKEND,
              "there is no OpenCL platform: install a driver, or point OCL_ICD_VENDORS at one");
  }
  std::vector<Hardware> devices;
  ptrdiff_t gpus = 0;
  for (cl_platform_id platform : platforms) {
    for (cl_device_id id : list_ids<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      const Hardware device = inspect(platform, id);
      devices.insert(device.limits.is_gpu ? devices.begin() + gpus++ : devices.end(), device);
    }
  }
  if (devices.empty()) sdk::fail(TENON_ERROR_NO_BACKEND, "no OpenCL platform has a device");
  return devices;
}

const std::vector<Hardware>& all_devices() {
  return sdk::made_once([] { return find_devices(); });
}

}  // namespace

std::string describe_devices() {
  return gpu::list_devices(all_devices());
}

const Hardware& choose_hardware(std::string_view choice) {
  return gpu::choose_device(all_devices(), choice, "opencl");
}

}  // namespace tenon::opencl
