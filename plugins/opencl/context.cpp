// Makes each device's context once, and the objects that belong to it.
#include "opencl/context.hpp"

#include "common/gpu/frame/lasting.hpp"

namespace tenon::opencl {
namespace {

cl_context make_context(const Hardware& hardware) {
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(hardware.platform), 0};
  return create("open the device", clCreateContext, properties, 1, &hardware.id, nullptr, nullptr);
}

}  // namespace

Context& Context::of(const Hardware& hardware) {
  return *gpu::lasting(hardware.id, [&] { return new Context(hardware); });
}

Context::Context(const Hardware& hardware)
    : hardware_(&hardware), handle_(make_context(hardware)), programs_(handle(), hardware.id) {}

Buffer Context::make_buffer(cl_mem_flags flags, size_t size, const void* contents) const {
  if (size > hardware_->largest_allocation) {
    sdk::fail(TENON_ERROR_OUT_OF_MEMORY, "the device is out of memory: ", size,
              " bytes are needed in one piece, and ", hardware_->name, " gives at most ",
              hardware_->largest_allocation);
  }
  if (contents != nullptr) flags |= CL_MEM_COPY_HOST_PTR;
  return Buffer(create("allocate device memory", clCreateBuffer, handle(), flags, size,
                       const_cast<void*>(contents)));
}

QueueHandle Context::make_commands(cl_command_queue_properties properties) const {
  return QueueHandle(
      create("make a queue", clCreateCommandQueue, handle(), hardware_->id, properties));
}

Channel Context::borrow_channel() {
  return channels_.take([this] { return Channel{.commands = make_commands(0)}; });
}

}  // namespace tenon::opencl
