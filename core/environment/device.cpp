// Calls the device extension and turns its failures into exceptions.
#include "core/environment/device.hpp"

#include <bit>
#include <chrono>
#include <exception>

#include "core/registry/plugin.hpp"

namespace tenon::core {
namespace {

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

template <class Function, class... Arguments>
void Device::call(Function function, Arguments... arguments) const {
  tenon_error error;
  error.message[0] = '\0';
  backend_->refuse_if_inherited();
  backend_->check(function(arguments..., &error), error);
}

Device::Device(const Backend& backend, const tenon_device& abi,
               const tenon_environment& environment, size_t space)
    : backend_(&backend), environment_(&environment), abi_(abi), space_(space) {
  if (space >= most_spaces) unsupported("one model can use at most {} devices", most_spaces - 1);
  if (!abi.open || !abi.close || !abi.allocate || !abi.release || !abi.create_queue ||
      !abi.destroy_queue || !abi.upload || !abi.download || !abi.finish ||
      (abi.begin_recording && (!abi.end_recording || !abi.replay || !abi.release_recording))) {
    fail(TENON_ERROR_PLUGIN, "the device of the backend \"{}\" lacks a function", backend.name);
  }
  info_.struct_size = sizeof info_;
  call(abi.open, backend.abi.user_data, &environment, &info_);
  info_.description[sizeof info_.description - 1] = '\0';
  if (!std::has_single_bit(info_.alignment) || info_.alignment > Memory::alignment) {
    abi.close(info_.device);
    fail(TENON_ERROR_PLUGIN, "the backend \"{}\" asks for an alignment of {}", backend.name,
         info_.alignment);
  }
}

Device::~Device() {
  if (!backend_->is_inherited()) abi_.close(info_.device);
}

void* Device::allocate(size_t size) const {
  void* memory = nullptr;
  call(abi_.allocate, info_.device, size, &memory);
  return memory;
}

void Device::release(void* memory) const {
  if (!backend_->is_inherited()) abi_.release(info_.device, memory);
}

void Device::check_memory(void* memory, size_t offset, size_t size) const {
  if (abi_.check_memory && size != 0) call(abi_.check_memory, info_.device, memory, offset, size);
}

bool Device::is_inside(const std::byte* handle, const Memory& block) const {
  if (!has_addresses()) return handle == block.data();
  return handle >= block.data() && handle < block.data() + block.size();
}

void ReleaseRecording::operator()(void* recording) const {
  if (device->backend().is_inherited()) return;
  device->abi_.release_recording(device->handle(), recording);
}

Queue::Queue(const Device& device) : device_(&device) {
  device.call(device.abi_.create_queue, device.handle(), &handle_);
}

Queue::~Queue() {
  if (device_->backend().is_inherited()) return;
  tenon_error ignored;
  if (is_busy_) device_->abi_.finish(handle_, &ignored);
  device_->abi_.destroy_queue(handle_);
}

void Queue::upload(const void* source, void* memory, size_t offset, size_t size) {
  if (size == 0) return;
  is_copying_ = true;
  device_->call(device_->abi_.upload, use(), source, memory, offset, size);
}

void Queue::download(void* memory, size_t offset, void* target, size_t size) {
  if (size == 0) return;
  is_copying_ = true;
  device_->call(device_->abi_.download, use(), memory, offset, target, size);
}

void Queue::copy(void* source, size_t source_offset, void* target, size_t target_offset,
                 size_t size) {
  if (size == 0) return;
  if (const auto own = device_->abi_.copy) {
    return device_->call(own, use(), source, source_offset, target, target_offset, size);
  }
  staging_.reserve(size);
  download(source, source_offset, staging_.data(), size);
  finish();
  upload(staging_.data(), target, target_offset, size);
  finish();
}

void Queue::finish() {
  if (!is_busy_) return;
  is_busy_ = is_copying_ = false;
  device_->call(device_->abi_.finish, handle_);
}

void Queue::start_timer() {
  finish();
  started_ = seconds_now();
  if (device_->abi_.start_timer) device_->call(device_->abi_.start_timer, handle_);
}

double Queue::stop_timer() {
  double seconds = -1;
  if (device_->abi_.stop_timer) device_->call(device_->abi_.stop_timer, handle_, &seconds);
  finish();
  return seconds >= 0 ? seconds : seconds_now() - started_;
}

bool Queue::record(Recording& recording, const std::function<void()>& perform) {
  tenon_error error;
  const tenon_status status = sdk::guard(&error, [&] {
    device_->call(device_->abi_.begin_recording, handle_);
    try {
      perform();
    } catch (...) {
      tenon_error ignored;
      sdk::guard(&ignored, [&] { end_recording(recording); });
      throw;
    }
    end_recording(recording);
  });
  if (status == TENON_OK) return true;
  recording.reset();
  const std::string notice = fmt::format("a plan is not recorded: {}", error.message);
  device_->environment_->log(device_->environment_, TENON_LOG_INFO, notice.c_str());
  return false;
}

void Queue::end_recording(Recording& recording) {
  void* handle = recording.release();
  tenon_error error;
  error.message[0] = '\0';
  const tenon_status status = device_->abi_.end_recording(handle_, &handle, &error);
  recording = Recording(handle, {device_});
  device_->backend().check(status, error);
}

void Queue::replay(const Recording& recording) {
  device_->call(device_->abi_.replay, use(), recording.get());
}

void Queue::use_stream(void* stream) {
  if (!device_->abi_.use_stream) {
    unsupported("the backend \"{}\" takes no stream", device_->backend().name);
  }
  finish();
  device_->call(device_->abi_.use_stream, handle_, stream);
}

Queue& Queues::of(const Device& device) {
  device.backend().refuse_if_inherited();
  std::unique_ptr<Queue>& queue = queues_[device.space()];
  if (!queue) queue = std::make_unique<Queue>(device);
  has_any_ = true;
  return *queue;
}

void Queues::await_other_copies(const Device* next) {
  for (size_t space = 1; space < most_spaces; ++space) {
    Queue* queue = queues_[space].get();
    if (queue != nullptr && space != space_of(next) && queue->is_copying()) queue->finish();
  }
}

void Queues::finish() {
  if (!has_any_) return;
  std::exception_ptr first_failure;
  for (const std::unique_ptr<Queue>& queue : queues_) {
    try {
      if (queue) queue->finish();
    } catch (...) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

Memory upload(const Device& device, const void* bytes, size_t size) {
  Memory memory(size, &device);
  Queue queue(device);
  queue.upload(bytes, memory.data(), 0, size);
  queue.finish();
  return memory;
}

}  // namespace tenon::core
