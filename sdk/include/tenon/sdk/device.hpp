// Turns a device class into the ABI's tenon_device, which says what each part must do.
//
//   class Device {
//     explicit Device(const Environment&);      // once a model; reads the backend's options
//     std::string description() const;
//     size_t alignment() const;
//     void* allocate(size_t size);
//     void release(void* memory) noexcept;
//
//     class Queue {
//       explicit Queue(Device&);
//       void upload(const void* source, void* memory, size_t offset, size_t size);
//       void download(void* memory, size_t offset, void* target, size_t size);
//       void finish();
//       void start_timer();                     // these two are optional
//       double stop_timer();
//     };
//   };
#pragma once

#include <tenon/ext/device.h>
#include <tenon/sdk/environment.hpp>

#include <string_view>

namespace tenon::sdk {
namespace detail {

template <class Device>
struct DeviceThunks {
  using Queue = typename Device::Queue;

  static tenon_status open(void* /*user_data*/, const tenon_environment* environment,
                           tenon_device_info* info, tenon_error* error) {
    Device* device = nullptr;
    const tenon_status status = guard(error, [&] {
      info->device = device = new Device(Environment(*environment));
      info->description[device->description().copy(info->description,
                                                   sizeof info->description - 1)] = 0;
      info->alignment = device->alignment();
    });
    if (status != TENON_OK) delete device;
    return status;
  }

  static void close(void* device) { delete static_cast<Device*>(device); }

  static tenon_status allocate(void* device, size_t size, void** memory, tenon_error* error) {
    return guard(error, [&] { *memory = static_cast<Device*>(device)->allocate(size); });
  }

  static void release(void* device, void* memory) { static_cast<Device*>(device)->release(memory); }

  static tenon_status create_queue(void* device, void** queue, tenon_error* error) {
    return guard(error, [&] { *queue = new Queue(*static_cast<Device*>(device)); });
  }

  static void destroy_queue(void* queue) { delete static_cast<Queue*>(queue); }

  static tenon_status upload(void* queue, const void* source, void* memory, size_t offset,
                             size_t size, tenon_error* error) {
    return guard(error, [&] { static_cast<Queue*>(queue)->upload(source, memory, offset, size); });
  }

  static tenon_status download(void* queue, void* memory, size_t offset, void* target, size_t size,
                               tenon_error* error) {
    return guard(error,
                 [&] { static_cast<Queue*>(queue)->download(memory, offset, target, size); });
  }

  static tenon_status finish(void* queue, tenon_error* error) {
    return guard(error, [&] { static_cast<Queue*>(queue)->finish(); });
  }

  static tenon_status start_timer(void* queue, tenon_error* error) {
    return guard(error, [&] { static_cast<Queue*>(queue)->start_timer(); });
  }

  static tenon_status stop_timer(void* queue, double* seconds, tenon_error* error) {
    return guard(error, [&] { *seconds = static_cast<Queue*>(queue)->stop_timer(); });
  }

  static constexpr tenon_device table() {
    tenon_device result{sizeof result, open,          close,  allocate, release,
                        create_queue,  destroy_queue, upload, download, finish};
    if constexpr (requires { &Queue::start_timer; }) {
      result.start_timer = start_timer;
      result.stop_timer = stop_timer;
    }
    return result;
  }
};

}  // namespace detail

/// For tenon_backend::extension.
template <class Device>
const void* device_extension(void* /*user_data*/, const char* name) {
  static constexpr tenon_device table = detail::DeviceThunks<Device>::table();
  return std::string_view(name) == TENON_EXTENSION_DEVICE ? &table : nullptr;
}

}  // namespace tenon::sdk
