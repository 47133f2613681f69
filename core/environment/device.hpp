// A backend's own memory and its queues, through the device extension.
#pragma once

#include <tenon/ext/device.h>

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "core/graph/memory.hpp"

namespace tenon::core {

struct Backend;

/// Memory spaces are numbered: 0 is the host's, and each of a model's devices has the next.
inline constexpr size_t most_spaces = 4;

/// Opened for one model. Any thread.
class Device final : public Allocator {
 public:
  Device(const Backend& backend, const tenon_device& abi, const tenon_environment& environment,
         size_t space);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const Backend& backend() const { return *backend_; }
  void* handle() const { return info_.device; }
  std::string description() const { return info_.description; }
  size_t alignment() const { return info_.alignment; }
  size_t space() const { return space_; }
  const tenon_device_info& info() const { return info_; }
  /// Whether its handles are addresses.
  bool has_addresses() const { return info_.dlpack_type != 0; }
  bool can_record() const { return abi_.begin_recording != nullptr; }

  /// Throws unless kernels can use these bytes, which the application supplied.
  void check_memory(void* memory, size_t offset, size_t size) const;
  /// Whether a handle is that of a block, or an address inside it.
  bool is_inside(const std::byte* handle, const Memory& block) const;

  void* allocate(size_t size) const override;
  void release(void* memory) const override;

 private:
  friend class Queue;
  friend struct ReleaseRecording;

  /// Calls one of the extension's functions, and throws if it fails.
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) const;

  const Backend* backend_;
  const tenon_environment* environment_;
  tenon_device abi_;
  tenon_device_info info_{};
  size_t space_;
};

inline size_t space_of(const Device* device) {
  return device == nullptr ? 0 : device->space();
}

struct ReleaseRecording {
  void operator()(void* recording) const;

  const Device* device;
};

/// Work that a queue can do again.
using Recording = std::unique_ptr<void, ReleaseRecording>;

class Queue {
 public:
  explicit Queue(const Device& device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  /// For a kernel, which will enqueue on it.
  void* use() {
    is_busy_ = true;
    return handle_;
  }

  void upload(const void* source, void* memory, size_t offset, size_t size);
  void download(void* memory, size_t offset, void* target, size_t size);
  /// Within the device's memory.
  void copy(void* source, size_t source_offset, void* target, size_t target_offset, size_t size);
  /// Whether a copy may still touch host memory.
  bool is_copying() const { return is_copying_; }
  void finish();

  /// Waits for earlier work, and starts to time what is enqueued next.
  void start_timer();
  /// Waits for that and gives its seconds: the device's own count, if it keeps one.
  double stop_timer();

  /// Keeps what `perform` enqueues, in place of what the recording held, and does none of it. If
  /// that fails, the reason is logged, the recording is left empty, and the result is false.
  bool record(Recording& recording, const std::function<void()>& perform);
  void replay(const Recording& recording);

  /// Waits for earlier work, and puts what follows on the application's own queue.
  void use_stream(void* stream);

 private:
  void end_recording(Recording& recording);

  const Device* device_;
  void* handle_ = nullptr;
  bool is_busy_ = false;
  bool is_copying_ = false;
  double started_ = 0;
  Memory staging_;  // for `copy`, if the device has none of its own
};

/// One session's queues, made as they are needed.
class Queues {
 public:
  Queue& of(const Device& device);

  /// Waits for the copies of all devices but this one, which runs its own work in order. Null
  /// stands for the host, which must wait for all.
  void await_copies(const Device* next) {
    if (has_any_) await_other_copies(next);
  }
  /// Waits for every queue, and then throws the first failure.
  void finish();

 private:
  void await_other_copies(const Device* next);

  std::array<std::unique_ptr<Queue>, most_spaces> queues_;
  bool has_any_ = false;
};

/// A copy of host bytes in a device's memory.
Memory upload(const Device& device, const void* bytes, size_t size);

}  // namespace tenon::core
