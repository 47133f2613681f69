// Asks the driver about each GPU, and checks that the libraries are there.
#include "cuda/frame/hardware.hpp"

#include <tenon/sdk/once.hpp>

#include <array>
#include <vector>

#include "common/gpu/frame/choice.hpp"

namespace tenon::cuda {
namespace {

int attribute(CUdevice id, CUdevice_attribute key) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, key, id), "query the driver");
  return value;
}

gpu::Limits limits_of(CUdevice id) {
  constexpr double flops_per_unit_cycle = 128;  // half of the peak, which few kernels reach
  gpu::Limits limits;
  limits.compute_units = attribute(id, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  limits.gigahertz = attribute(id, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * 1e-6;
  limits.group_size = attribute(id, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  limits.group_extents = {attribute(id, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                          attribute(id, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                          attribute(id, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)};
  limits.local_bytes = attribute(id, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  limits.launch_nanoseconds = 2000;  // within a graph
  limits.flops_per_nanosecond =
      static_cast<double>(limits.compute_units) * limits.gigahertz * flops_per_unit_cycle;
  // Memory moves data twice a cycle.
  limits.bytes_per_nanosecond = attribute(id, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * 2e-6 *
                                attribute(id, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  if (limits.bytes_per_nanosecond <= 0) limits.bytes_per_nanosecond = 100;
  return limits;
}

Hardware inspect(int ordinal) {
  CUdevice id = 0;
  check(driver().cuDeviceGet(&id, ordinal), "find a device");
  std::array<char, 128> name{};
  check(driver().cuDeviceGetName(name.data(), name.size() - 1, id), "query the driver");
  const int capability = attribute(id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                         attribute(id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return {ordinal,
          id,
          sdk::text(name.data(), " (sm_", capability, ", driver for CUDA ", driver_version(), ")"),
          capability,
          attribute(id, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
          limits_of(id)};
}

std::vector<Hardware> find_devices() {
  const CUresult status = driver().cuInit(0);
  if (status == CUDA_ERROR_NOT_INITIALIZED) {
    sdk::fail(TENON_ERROR_NO_BACKEND,
              "the NVIDIA driver gives CUDA_ERROR_NOT_INITIALIZED, as it does in a process that "
              "was forked after any library had started it");
  }
  int count = 0;
  if (status != CUDA_ERROR_NO_DEVICE) {
    check(status, "start the NVIDIA driver");
    check(driver().cuDeviceGetCount(&count), "count the devices");
  }
  if (count == 0) {
    sdk::fail(TENON_ERROR_NO_BACKEND,
              "the NVIDIA driver finds no GPU, or CUDA_VISIBLE_DEVICES hides them all");
  }
  if (!nvrtc_library().is_installed()) {
    sdk::fail(TENON_ERROR_NO_BACKEND, nvrtc_library().file(),
              " was not found: install NVRTC, or add its folder to LD_LIBRARY_PATH");
  }
  std::vector<Hardware> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(inspect(ordinal));
  return devices;
}

const std::vector<Hardware>& all_devices() {
  return sdk::made_once([] { return find_devices(); });
}

}  // namespace

std::string describe_devices() {
  std::string line = gpu::list_devices(all_devices());
  for (const Library* library : {&cudnn_library(), &cublaslt_library()}) {
    if (!library->is_installed()) line += sdk::text("; ", library->file(), " was not found");
  }
  return line;
}

const Hardware& choose_hardware(std::string_view choice) {
  return gpu::choose_device(all_devices(), choice, "cuda");
}

}  // namespace tenon::cuda
