// The cuda plugin's entry point. It only registers, and loads no driver.
#include <tenon/plugin.hpp>

#include "common/gpu/dense/kernels.hpp"
#include "common/gpu/kernels/kernels.hpp"
#include "cuda/dense/kernels.hpp"
#include "cuda/frame/device.hpp"
#include "cuda/frame/queue.hpp"
#include "cuda/kernels/kernels.hpp"

extern "C" tenon_status tenon_plugin_entry(const tenon_host* host, tenon_error* error) {
  using namespace tenon;
  return sdk::guard(error, [&] {
    sdk::Plugin plugin(*host, cuda::backend_name, TENON_VERSION);
    plugin.add_device_backend<cuda::Device>(
        cuda::backend_name,
        {.open = cuda::describe_devices, .option_keys = cuda::Device::option_keys});
    const gpu::Registry registry(*host, cuda::backend_name);
    gpu::add_general_kernels(registry);
    gpu::add_dense_kernels(registry);
    gpu::add_resize(registry, TENON_FORMAT_CHANNELS_LAST);
    cuda::add_elementwise(registry);
    cuda::add_pools(registry);
    cuda::add_raster(registry);
    cuda::add_dense_kernels(registry);
  });
}
