// A session's in-order queue: copies, launches, the report of bad indices, and the timer.
#pragma once

#include <vector>

#include "common/gpu/frame/staging.hpp"
#include "opencl/context.hpp"
#include "opencl/device.hpp"

namespace tenon::opencl {

/// tenon_device states the contract.
class Device::Queue {
 public:
  explicit Queue(Device& device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  void upload(const void* source, void* memory, size_t offset, size_t size);
  void download(void* memory, size_t offset, void* target, size_t size);
  void launch(cl_kernel kernel, const size_t* global, const size_t* local);
  void finish();

  void start_timer();
  double stop_timer();

  /// The buffer in which a kernel reports a bad index. Asking for it makes `finish` read it.
  cl_mem fault_buffer();

 private:
  cl_command_queue commands() const;
  /// Calls `command(cl_event*)`, and keeps the event while the timer runs.
  template <class Command>
  void enqueue(const char* action, const Command& command);
  void* map(cl_mem buffer, cl_map_flags flags, size_t offset, size_t size);
  void unmap(cl_mem buffer, void* bytes);
  /// Pinned bytes that last until `drain`, or null if there are too few left.
  std::byte* stage(size_t size);
  /// Waits for the device, and hands the staged downloads to the host.
  void drain();
  void throw_any_fault();

  Context* context_;
  bool maps_memory_;
  Channel channel_;
  gpu::Staging staging_;
  bool is_downloading_ = false;
  bool may_fault_ = false;
  gpu::Fault fault_{};
  bool is_timing_ = false;
  std::vector<EventHandle> timed_events_;
};

}  // namespace tenon::opencl
