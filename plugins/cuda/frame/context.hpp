// What all the models of a process share on one GPU: its context, programs and idle channels.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "common/gpu/frame/spares.hpp"
#include "cuda/frame/hardware.hpp"
#include "cuda/frame/program.hpp"

namespace tenon::cuda {

/// The driver's objects behind a Queue. They take milliseconds to make, so they are reused.
struct Channel {
  StreamHandle stream;
  EventHandle start;
  EventHandle stop;
  PinnedBytes fault;    ///< a gpu::Fault, which kernels write across the bus
  PinnedBytes staging;  ///< made when it is first needed
};

/// The device's primary context, which the application's own CUDA code shares. Any thread.
class Context {
 public:
  /// Never destroyed, since the driver may shut down before this library does.
  static Context& of(const Hardware& hardware);

  const Hardware& hardware() const { return *hardware_; }
  CUcontext handle() const { return handle_; }

  /// The one program with this source, for the life of the process.
  Program& program(const char* name, const std::string& source);

  PinnedBytes allocate_pinned(size_t size) const;
  Channel borrow_channel();
  void return_channel(Channel channel) noexcept { channels_.put_back(std::move(channel)); }

 private:
  explicit Context(const Hardware& hardware);

  Channel make_channel() const;

  const Hardware* hardware_;
  CUcontext handle_ = nullptr;
  std::mutex mutex_;
  std::map<std::string, Program> programs_;
  gpu::Spares<Channel> channels_;
};

/// Makes a context this thread's for a while, and then restores the application's own. Calls of the
/// driver, cuDNN and cuBLASLt need one.
class Current {
 public:
  /// A failure here shows in the next call.
  explicit Current(const Context& context) noexcept
      : is_pushed_(driver().cuCtxPushCurrent(context.handle()) == CUDA_SUCCESS) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

  ~Current() {
    CUcontext popped = nullptr;
    if (is_pushed_) driver().cuCtxPopCurrent(&popped);
  }

 private:
  bool is_pushed_;
};

}  // namespace tenon::cuda
