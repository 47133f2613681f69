// A session's stream: copies, the report of bad indices, the timer, and CUDA Graphs.
#pragma once

#include "common/gpu/frame/staging.hpp"
#include "cuda/frame/device.hpp"

namespace tenon::cuda {

/// tenon_device states the contract.
class Device::Queue {
 public:
  struct Recording {
    ExecutableHandle graph;
  };

  explicit Queue(const Device& device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  /// Where a kernel must enqueue, which changes from run to run. The application's stream may be
  /// one that cannot be captured, so a recording is always made on the queue's own.
  CUstream stream() const { return is_recording_ ? own_stream() : stream_; }
  /// No other queue has it while this one lives, and a later one inherits it.
  CUstream own_stream() const { return channel_.stream.get(); }
  gpu::Fault& fault() const { return *reinterpret_cast<gpu::Fault*>(channel_.fault.get()); }

  void upload(const void* source, void* memory, size_t offset, size_t size);
  void download(void* memory, size_t offset, void* target, size_t size);
  void copy(void* source, size_t source_offset, void* target, size_t target_offset, size_t size);
  void finish();

  void start_timer();
  double stop_timer();

  void begin_recording();
  void end_recording(Recording& recording);
  void replay(const Recording& recording);

  void use_stream(void* stream) { stream_ = static_cast<CUstream>(stream); }

 private:
  /// Pinned bytes that last until `drain`; null if there are too few, or `host` is pinned itself.
  std::byte* stage(const void* host, size_t size);
  /// Waits for the device, and hands the staged downloads to the host.
  void drain();

  const Device* device_;
  Channel channel_;
  CUstream stream_;
  gpu::Staging staging_;
  bool is_downloading_ = false;
  bool is_recording_ = false;
};

/// For a kernel that calls a library.
inline CUstream stream_of(const sdk::RunContext& context) {
  return context.queue<Device::Queue>().stream();
}

}  // namespace tenon::cuda
