// What all the models of a process share on one device: its context, programs and idle channels.
#pragma once

#include "common/gpu/frame/spares.hpp"
#include "opencl/hardware.hpp"
#include "opencl/program_cache.hpp"

namespace tenon::opencl {

/// The driver's objects behind a Queue. They take milliseconds to make, so they are reused, and all
/// but the first are made when they are first needed.
struct Channel {
  QueueHandle commands;
  QueueHandle timed_commands;
  Buffer fault;
  Buffer staging;
  std::byte* staging_bytes = nullptr;  ///< pinned, and mapped for good
};

/// Any thread.
class Context {
 public:
  /// Never destroyed, since a driver may shut down before this library does.
  static Context& of(const Hardware& hardware);

  const Hardware& hardware() const { return *hardware_; }
  cl_context handle() const { return handle_.get(); }
  ProgramCache& programs() { return programs_; }

  /// `contents` is null, or `size` bytes to start with.
  Buffer make_buffer(cl_mem_flags flags, size_t size, const void* contents = nullptr) const;
  QueueHandle make_commands(cl_command_queue_properties properties) const;

  Channel borrow_channel();
  void return_channel(Channel channel) noexcept { channels_.put_back(std::move(channel)); }

 private:
  explicit Context(const Hardware& hardware);

  const Hardware* hardware_;
  ContextHandle handle_;
  ProgramCache programs_;
  gpu::Spares<Channel> channels_;
};

}  // namespace tenon::opencl
