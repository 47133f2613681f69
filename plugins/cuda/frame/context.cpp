// Opens each device's context once, and makes the objects that belong to it.
#include "cuda/frame/context.hpp"

#include <new>

#include "common/gpu/frame/lasting.hpp"
#include "cuda/frame/exit_delay.hpp"

namespace tenon::cuda {
namespace {

EventHandle make_event() {
  CUevent event = nullptr;
  check(driver().cuEventCreate(&event, CU_EVENT_DEFAULT), "make an event");
  return EventHandle(event);
}

}  // namespace

Context& Context::of(const Hardware& hardware) {
  return *gpu::lasting(hardware.ordinal, [&] { return new Context(hardware); });
}

Context::Context(const Hardware& hardware) : hardware_(&hardware) {
  check(driver().cuDevicePrimaryCtxRetain(&handle_, hardware.id), "open the device");
  ExitDelay::precede_handlers();
}

Program& Context::program(const char* name, const std::string& source) {
  const std::string key = Program::key_of(name, source);
  const std::lock_guard lock(mutex_);
  return programs_.try_emplace(key, *this, key, name, source).first->second;
}

PinnedBytes Context::allocate_pinned(size_t size) const {
  const Current current(*this);
  void* bytes = nullptr;
  check(driver().cuMemHostAlloc(&bytes, size, CU_MEMHOSTALLOC_DEVICEMAP), "pin host memory");
  return PinnedBytes(static_cast<std::byte*>(bytes));
}

Channel Context::borrow_channel() {
  Channel channel = channels_.take([this] { return make_channel(); });
  new (channel.fault.get()) gpu::Fault();
  return channel;
}

Channel Context::make_channel() const {
  const Current current(*this);
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "make a stream");
  return {StreamHandle(stream), make_event(), make_event(), allocate_pinned(sizeof(gpu::Fault))};
}

}  // namespace tenon::cuda
