// Turns a device class into the ABI's tenon_device, which says what each part must do.
//
//   class Device {
//     explicit Device(const Environment&);      // once a model; reads the backend's options
//     std::string description() const;
//     size_t alignment() const;
//     void* allocate(size_t size);
//     void release(void* memory) noexcept;
//     std::pair<int32_t, int32_t> dlpack_device() const;            // optional: type and number
//     void check_memory(void* memory, size_t offset, size_t size);  // optional
//
//     class Queue {
//       explicit Queue(Device&);
//       void upload(const void* source, void* memory, size_t offset, size_t size);
//       void download(void* memory, size_t offset, void* target, size_t size);
//       void finish();
//       void start_timer();                     // these two are optional
//       double stop_timer();
//       void copy(void* source, size_t source_offset, void* target, size_t target_offset,
//                 size_t size);                 // optional
//       void use_stream(void* stream);          // optional
//
//       class Recording;                        // the rest is optional; starts empty
//       void begin_recording();
//       void end_recording(Recording&);
//       void replay(const Recording&);
//     };
//   };
#pragma once

#include <tenon/ext/device.h>
#include <tenon/sdk/environment.hpp>

#include <string_view>
#include <tuple>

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
      if constexpr (requires { &Device::dlpack_device; }) {
        std::tie(info->dlpack_type, info->dlpack_id) = device->dlpack_device();
      }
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

  static tenon_status begin_recording(void* queue, tenon_error* error) {
    return guard(error, [&] { static_cast<Queue*>(queue)->begin_recording(); });
  }

  static tenon_status end_recording(void* queue, void** recording, tenon_error* error) {
    using Recording = typename Queue::Recording;
    return guard(error, [&] {
      if (*recording == nullptr) *recording = new Recording();
      static_cast<Queue*>(queue)->end_recording(*static_cast<Recording*>(*recording));
    });
  }

  static tenon_status replay(void* queue, void* recording, tenon_error* error) {
    using Recording = typename Queue::Recording;
    return guard(error,
                 [&] { static_cast<Queue*>(queue)->replay(*static_cast<Recording*>(recording)); });
  }

  static void release_recording(void* /*device*/, void* recording) {
    delete static_cast<typename Queue::Recording*>(recording);
  }

  static tenon_status copy(void* queue, void* source, size_t source_offset, void* target,
                           size_t target_offset, size_t size, tenon_error* error) {
    return guard(error, [&] {
      static_cast<Queue*>(queue)->copy(source, source_offset, target, target_offset, size);
    });
  }

  static tenon_status use_stream(void* queue, void* stream, tenon_error* error) {
    return guard(error, [&] { static_cast<Queue*>(queue)->use_stream(stream); });
  }

  static tenon_status check_memory(void* device, void* memory, size_t offset, size_t size,
                                   tenon_error* error) {
    return guard(error, [&] { static_cast<Device*>(device)->check_memory(memory, offset, size); });
  }

  static constexpr tenon_device table() {
    tenon_device result{};
    result.struct_size = sizeof result;
    result.open = open;
    result.close = close;
    result.allocate = allocate;
    result.release = release;
    result.create_queue = create_queue;
    result.destroy_queue = destroy_queue;
    result.upload = upload;
    result.download = download;
    result.finish = finish;
    if constexpr (requires { &Queue::start_timer; }) {
      result.start_timer = start_timer;
      result.stop_timer = stop_timer;
    }
    if constexpr (requires { &Queue::begin_recording; }) {
      result.begin_recording = begin_recording;
      result.end_recording = end_recording;
      result.replay = replay;
      result.release_recording = release_recording;
    }
    if constexpr (requires { &Queue::copy; }) result.copy = copy;
    if constexpr (requires { &Queue::use_stream; }) result.use_stream = use_stream;
    if constexpr (requires { &Device::check_memory; }) result.check_memory = check_memory;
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
