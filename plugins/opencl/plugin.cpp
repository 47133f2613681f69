// The opencl plugin's entry point. It only registers, and loads no driver.
#include <tenon/plugin.hpp>

#include "common/gpu/dense/kernels.hpp"
#include "common/gpu/kernels/kernels.hpp"
#include "opencl/device.hpp"
#include "opencl/queue.hpp"

extern "C" tenon_status tenon_plugin_entry(const tenon_host* host, tenon_error* error) {
  using namespace tenon::opencl;
  return tenon::sdk::guard(error, [&] {
    tenon::sdk::Plugin plugin(*host, backend_name, TENON_VERSION);
    plugin.add_device_backend<Device>(
        backend_name, {.open = describe_devices, .option_keys = Device::option_keys});
    const tenon::gpu::Registry registry(*host, backend_name);
    tenon::gpu::add_elementwise(registry);
    tenon::gpu::add_raster(registry);
    tenon::gpu::add_general_kernels(registry);
    tenon::gpu::add_dense_kernels(registry);
    tenon::gpu::add_expansion(registry);
  });
}
