// Copies go through pinned host memory, and recordings are made by capturing the stream.
#include "cuda/frame/queue.hpp"

#include <utility>

namespace tenon::cuda {
namespace {

bool is_pinned(const void* host) {
  CUmemorytype type{};
  return driver().cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        device_address(host)) == CUDA_SUCCESS;
}

}  // namespace

Device::Queue::Queue(const Device& device)
    : device_(&device), channel_(device.context().borrow_channel()), stream_(own_stream()) {}

Device::Queue::~Queue() {
  const Current current(device_->context());
  driver().cuStreamSynchronize(own_stream());
  device_->context().return_channel(std::move(channel_));
}

std::byte* Device::Queue::stage(const void* host, size_t size) {
  constexpr size_t least_worth_asking = size_t{64} << 10;
  if (!staging_.has_room(size) || (size >= least_worth_asking && is_pinned(host))) return nullptr;
  if (!channel_.staging) channel_.staging = device_->context().allocate_pinned(gpu::Staging::size);
  return channel_.staging.get() + staging_.reserve(size);
}

void Device::Queue::upload(const void* source, void* memory, size_t offset, size_t size) {
  const Current current(device_->context());
  // The source may be what an earlier download has yet to bring.
  if (is_downloading_) drain();
  const auto write = [&](const void* bytes, size_t start, size_t length) {
    check(
        driver().cuMemcpyHtoDAsync(device_address(memory, offset + start), bytes, length, stream_),
        "copy to the device");
  };
  std::byte* pinned = stage(source, size);
  if (pinned == nullptr) return write(source, 0, size);
  gpu::Staging::send_in_pieces(source, pinned, size, write);
}

void Device::Queue::download(void* memory, size_t offset, void* target, size_t size) {
  const Current current(device_->context());
  std::byte* pinned = stage(target, size);
  // An earlier delivery to the same place must not land on top of this copy.
  if (pinned == nullptr && staging_.has_deliveries()) drain();
  is_downloading_ = true;
  check(driver().cuMemcpyDtoHAsync(pinned != nullptr ? pinned : target,
                                   device_address(memory, offset), size, stream_),
        "copy from the device");
  if (pinned != nullptr) staging_.deliver_later(pinned, target, size);
}

void Device::Queue::copy(void* source, size_t source_offset, void* target, size_t target_offset,
                         size_t size) {
  const Current current(device_->context());
  check(driver().cuMemcpyDtoDAsync(device_address(target, target_offset),
                                   device_address(source, source_offset), size, stream_),
        "copy within the device");
}

void Device::Queue::drain() {
  const CUresult status = driver().cuStreamSynchronize(stream_);
  is_downloading_ = false;
  staging_.empty(status == CUDA_SUCCESS);
  check(status, "finish the device's work");
}

void Device::Queue::finish() {
  const Current current(device_->context());
  drain();
  std::exchange(fault(), {}).throw_if_set();
}

void Device::Queue::start_timer() {
  const Current current(device_->context());
  check(driver().cuEventRecord(channel_.start.get(), stream_), "start the timer");
}

double Device::Queue::stop_timer() {
  const Current current(device_->context());
  check(driver().cuEventRecord(channel_.stop.get(), stream_), "stop the timer");
  drain();
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, channel_.start.get(), channel_.stop.get()),
        "read the timer");
  return milliseconds * 1e-3;
}

/// The relaxed mode lets this thread and others allocate and load kernels meanwhile.
void Device::Queue::begin_recording() {
  if (!device_->records_) sdk::fail(TENON_ERROR_UNSUPPORTED, "cuda.graphs is false");
  const Current current(device_->context());
  check(driver().cuStreamBeginCapture(own_stream(), CU_STREAM_CAPTURE_MODE_RELAXED),
        "start a graph");
  is_recording_ = true;
}

void Device::Queue::end_recording(Recording& recording) {
  const Current current(device_->context());
  is_recording_ = false;
  CUgraph captured = nullptr;
  check(driver().cuStreamEndCapture(own_stream(), &captured), "capture a graph");
  const GraphHandle graph(captured);
  CUgraphExecUpdateResultInfo outcome{};
  if (recording.graph &&
      driver().cuGraphExecUpdate(recording.graph.get(), captured, &outcome) == CUDA_SUCCESS) {
    return;
  }
  CUgraphExec executable = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&executable, captured, 0), "instantiate a graph");
  recording.graph.reset(executable);
}

void Device::Queue::replay(const Recording& recording) {
  const Current current(device_->context());
  check(driver().cuGraphLaunch(recording.graph.get(), stream_), "launch a graph");
}

}  // namespace tenon::cuda
