// Copies go through a mapping of the device's memory, or through pinned host memory.
#include "opencl/queue.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tenon::opencl {
namespace {

cl_ulong time_of(const EventHandle& event, cl_profiling_info moment) {
  return query<cl_ulong>(clGetEventProfilingInfo, event.get(), moment);
}

}  // namespace

Device::Queue::Queue(Device& device)
    : context_(device.context_),
      maps_memory_(device.maps_memory_),
      channel_(context_->borrow_channel()) {}

Device::Queue::~Queue() {
  clFinish(commands());
  // A fault that nobody has read must not reach the channel's next user.
  if (may_fault_) channel_.fault.reset();
  context_->return_channel(std::move(channel_));
}

cl_command_queue Device::Queue::commands() const {
  return (is_timing_ ? channel_.timed_commands : channel_.commands).get();
}

template <class Command>
void Device::Queue::enqueue(const char* action, const Command& command) {
  cl_event event = nullptr;
  check(command(is_timing_ ? &event : nullptr), action);
  if (is_timing_) timed_events_.push_back(EventHandle(event));
}

void* Device::Queue::map(cl_mem buffer, cl_map_flags flags, size_t offset, size_t size) {
  void* bytes = nullptr;
  enqueue("map device memory", [&](cl_event* event) {
    cl_int status = CL_SUCCESS;
    bytes = clEnqueueMapBuffer(commands(), buffer, CL_TRUE, flags, offset, size, 0, nullptr, event,
                               &status);
    return status;
  });
  return bytes;
}

void Device::Queue::unmap(cl_mem buffer, void* bytes) {
  enqueue("unmap device memory", [&](cl_event* event) {
    return clEnqueueUnmapMemObject(commands(), buffer, bytes, 0, nullptr, event);
  });
}

std::byte* Device::Queue::stage(size_t size) {
  if (!staging_.has_room(size)) return nullptr;
  if (channel_.staging_bytes == nullptr) {
    channel_.staging = context_->make_buffer(CL_MEM_ALLOC_HOST_PTR, gpu::Staging::size);
    channel_.staging_bytes = static_cast<std::byte*>(
        map(channel_.staging.get(), CL_MAP_READ | CL_MAP_WRITE, 0, gpu::Staging::size));
  }
  return channel_.staging_bytes + staging_.reserve(size);
}

void Device::Queue::upload(const void* source, void* memory, size_t offset, size_t size) {
  const auto buffer = static_cast<cl_mem>(memory);
  if (maps_memory_) {
    void* mapped = map(buffer, CL_MAP_WRITE_INVALIDATE_REGION, offset, size);
    std::memcpy(mapped, source, size);
    return unmap(buffer, mapped);
  }
  // The source may be what an earlier download has yet to bring.
  if (is_downloading_) drain();
  const auto write = [&](const void* bytes, size_t start, size_t length) {
    enqueue("copy to the device", [&](cl_event* event) {
      return clEnqueueWriteBuffer(commands(), buffer, CL_FALSE, offset + start, length, bytes, 0,
                                  nullptr, event);
    });
  };
  std::byte* pinned = stage(size);
  if (pinned == nullptr) return write(source, 0, size);
  gpu::Staging::send_in_pieces(source, pinned, size, [&](auto... piece) {
    write(piece...);
    check(clFlush(commands()), "copy to the device");
  });
}

void Device::Queue::download(void* memory, size_t offset, void* target, size_t size) {
  const auto buffer = static_cast<cl_mem>(memory);
  if (maps_memory_) {
    void* mapped = map(buffer, CL_MAP_READ, offset, size);
    std::memcpy(target, mapped, size);
    return unmap(buffer, mapped);
  }
  std::byte* pinned = stage(size);
  // An earlier delivery to the same place must not land on top of this copy.
  if (pinned == nullptr && staging_.has_deliveries()) drain();
  is_downloading_ = true;
  enqueue("copy from the device", [&](cl_event* event) {
    return clEnqueueReadBuffer(commands(), buffer, CL_FALSE, offset, size,
                               pinned != nullptr ? pinned : target, 0, nullptr, event);
  });
  if (pinned != nullptr) staging_.deliver_later(pinned, target, size);
}

void Device::Queue::launch(cl_kernel kernel, const size_t* global, const size_t* local) {
  enqueue("launch a kernel", [&](cl_event* event) {
    return clEnqueueNDRangeKernel(commands(), kernel, 3, nullptr, global, local, 0, nullptr, event);
  });
}

void Device::Queue::drain() {
  const cl_int status = clFinish(commands());
  is_downloading_ = false;
  staging_.empty(status == CL_SUCCESS);
  check(status, "finish the device's work");
}

void Device::Queue::finish() {
  if (may_fault_) download(channel_.fault.get(), 0, &fault_, sizeof fault_);
  drain();
  // After a failed step nobody stops the timer.
  is_timing_ = false;
  if (std::exchange(may_fault_, false)) throw_any_fault();
}

void Device::Queue::throw_any_fault() {
  if (fault_.is_set == 0) return;
  channel_.fault.reset();
  fault_.throw_if_set();
}

cl_mem Device::Queue::fault_buffer() {
  if (!channel_.fault) {
    const gpu::Fault none{};
    channel_.fault = context_->make_buffer(CL_MEM_READ_WRITE, sizeof none, &none);
  }
  may_fault_ = true;
  return channel_.fault.get();
}

/// Profiling slows every launch, so it has a queue of its own.
void Device::Queue::start_timer() {
  if (!channel_.timed_commands) {
    channel_.timed_commands = context_->make_commands(CL_QUEUE_PROFILING_ENABLE);
  }
  timed_events_.clear();
  is_timing_ = true;
}

/// Leaves out the gaps between commands. With events the host takes longer to enqueue a small
/// kernel than the device takes to run it, so the gaps would hide the differences that tuning looks
/// for.
double Device::Queue::stop_timer() {
  check(clFinish(commands()), "finish the device's work");
  is_timing_ = false;
  cl_ulong nanoseconds = 0;
  for (const EventHandle& event : timed_events_) {
    const cl_ulong start = time_of(event, CL_PROFILING_COMMAND_START);
    nanoseconds += std::max(time_of(event, CL_PROFILING_COMMAND_END), start) - start;
  }
  return static_cast<double>(nanoseconds) * 1e-9;
}

}  // namespace tenon::opencl
