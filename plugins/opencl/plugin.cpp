// The opencl plugin's entry point. It only registers, and loads no driver.
#include <tenon/plugin.hpp>

#include "opencl/dense/kernels.hpp"
#include "opencl/frame/device.hpp"
#include "opencl/frame/queue.hpp"
#include "opencl/kernels/kernels.hpp"

extern "C" tenon_status tenon_plugin_entry(const tenon_host* host, tenon_error* error) {
  using namespace tenon::opencl;
  return tenon::sdk::guard(error, [&] {
    tenon::sdk::Plugin plugin(*host, backend_name, TENON_VERSION);
    plugin.add_device_backend<Device>(backend_name, describe_devices, Device::option_keys);
    const Registry registry(*host);
    add_general_kernels(registry);
    add_dense_kernels(registry);
  });
}
