// Hands outputs over, and copies only those that are no buffer of their own.
#include "core/runtime/results.hpp"

#include <tenon/sdk/tensor.hpp>

#include <algorithm>

#include "core/error.hpp"

namespace tenon::core {
namespace {

size_t bytes_of(const tenon_tensor& tensor) {
  return checked_byte_size(tensor.dtype, sdk::Tensor(tensor).dims());
}

}  // namespace

TakenOutput::TakenOutput(const tenon_tensor& tensor, Memory&& memory, std::shared_ptr<Shelf> shelf)
    : shelf_(std::move(shelf)),
      dims_(tensor.dims, tensor.dims + tensor.rank),
      memory_(std::move(memory)),
      view_(tensor) {
  view_.dims = dims_.data();
  memory_.drop_charge();
}

TakenOutput::~TakenOutput() {
  const std::lock_guard lock(shelf_->mutex);
  // Results that outlive their session would keep one another's memory there for nothing.
  if (!shelf_->is_closed) std::swap(shelf_->memory, memory_);
}

Results::Results(const std::shared_ptr<const Model>& model, Frame& frame, Queues& queues)
    : model_(model.get()), frame_(&frame), queues_(&queues) {
  for (const Model::Endpoint& endpoint : model->outputs()) {
    const Program& program = model->program();
    const Device* device = program.slot(program.outputs[outputs_.size()]).value->device;
    outputs_.push_back(
        {&endpoint.port.name, endpoint.facts.dtype, device, std::make_shared<Shelf>()});
    if (device != nullptr) outputs_.back().shelf->model = model;
  }
}

Results::~Results() {
  for (const Output& output : outputs_) {
    Memory left;  // a device releases it after the lock
    const std::lock_guard lock(output.shelf->mutex);
    output.shelf->is_closed = true;
    std::swap(output.shelf->memory, left);
  }
}

Results::Output& Results::at(size_t i) {
  if (i < outputs_.size()) return outputs_[i];
  fail(TENON_ERROR_INVALID_ARGUMENT, "there is no output {}: the model has {}", i, outputs_.size());
}

void Results::bind(size_t i, Destination buffer, bool is_on_device) {
  const Output& output = at(i);
  if (buffer.memory == nullptr) {
    frame_->destination(i) = {};
    return;
  }
  if (is_on_device != (output.device != nullptr)) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "output \"{}\" {}", *output.name,
         is_on_device ? "is in host memory: resident is not set, or the host makes it"
                      : "is resident, so its buffer must be on the device");
  }
  const size_t alignment =
      std::max(sdk::byte_size(output.dtype), is_on_device ? output.device->alignment() : 1);
  const uintptr_t position =
      is_on_device ? buffer.offset : reinterpret_cast<uintptr_t>(buffer.memory);
  if (position % alignment != 0) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "output \"{}\": its buffer is not aligned to {} bytes",
         *output.name, alignment);
  }
  if (is_on_device) output.device->check_memory(buffer.memory, buffer.offset, buffer.size);
  footprints_.reserve(outputs_.size() + model_->inputs().size());
  frame_->destination(i) = buffer;
}

void Results::forget() {
  for (Output& output : outputs_) output.is_ready = false;
}

void Results::prepare() {
  require_apart();
  for (Output& output : outputs_) {
    Cell* cell = std::exchange(output.emptied, nullptr);
    if (cell == nullptr) continue;
    const std::lock_guard lock(output.shelf->mutex);
    std::swap(cell->memory, output.shelf->memory);
  }
}

void Results::require_apart() {
  footprints_.clear();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    footprints_.add(*outputs_[i].name, true, frame_->destination(i), outputs_[i].device);
  }
  if (footprints_.empty()) return;
  const Program& program = model_->program();
  for (size_t i = 0; i < model_->inputs().size(); ++i) {
    const Model::Endpoint& endpoint = model_->inputs()[i];
    const Binding& input = frame_->input(i);
    const size_t bytes = checked_byte_size(endpoint.facts.dtype, input.dims);
    footprints_.add(endpoint.port.name, false,
                    {const_cast<std::byte*>(input.data), input.offset, bytes},
                    program.slot(program.inputs[i]).value->device);
  }
  footprints_.require_apart();
}

void Results::collect() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Binding& result = frame_->output(i);
    Output& output = outputs_[i];
    output.tensor = {.struct_size = sizeof(tenon_tensor),
                     .memory = const_cast<std::byte*>(result.data),
                     .offset = result.offset,
                     .dtype = output.dtype,
                     .format = TENON_FORMAT_PLAIN,
                     .rank = static_cast<int32_t>(result.dims.size()),
                     .dims = result.dims.data(),
                     .on_device = const_cast<Device*>(output.device)};
    const Destination& buffer = frame_->destination(i);
    output.is_lent = buffer.memory != nullptr;
    if (output.is_lent && !buffer.holds(result)) move_to(output, buffer);
  }
  for (Output& output : outputs_) output.is_ready = true;
}

void Results::move_to(Output& output, const Destination& buffer) {
  tenon_tensor& tensor = output.tensor;
  const size_t bytes = bytes_of(tensor);
  if (bytes > buffer.size) {
    fail(TENON_ERROR_INVALID_ARGUMENT,
         "output \"{}\" has the shape {} and {} bytes, but its buffer holds {}", *output.name,
         to_string(to_shape(sdk::Tensor(tensor).dims())), bytes, buffer.size);
  }
  if (output.device == nullptr) {
    std::copy_n(sdk::Tensor(tensor).bytes(), bytes, buffer.memory);
  } else {
    queues_->of(*output.device)
        .copy(tensor.memory, tensor.offset, buffer.memory, buffer.offset, bytes);
  }
  tensor.memory = buffer.memory;
  tensor.offset = buffer.offset;
}

const tenon_tensor* Results::find(size_t i) const {
  return i < outputs_.size() && outputs_[i].is_ready ? &outputs_[i].tensor : nullptr;
}

/// Not if another output lies in the same block, nor if the application would hold far more than it
/// asked for.
bool Results::can_give_away(size_t i) const {
  constexpr size_t negligible_bytes = 4096;
  const Binding& result = frame_->output(i);
  if (!result.is_owned() || result.owner->output_count > 1) return false;
  return result.owner->memory.size() <= 2 * bytes_of(outputs_[i].tensor) + negligible_bytes;
}

std::shared_ptr<const TakenOutput> Results::take(size_t i) {
  Output& output = at(i);
  if (!output.is_ready || output.is_lent) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "output \"{}\" cannot be taken: {}", *output.name,
         output.is_ready ? "it is in the application's buffer"
                         : "no successful run has given it, or it is taken already");
  }
  std::shared_ptr<const TakenOutput> taken;
  if (can_give_away(i)) {
    Cell* cell = frame_->output(i).owner;
    taken = std::make_shared<TakenOutput>(output.tensor, std::move(cell->memory), output.shelf);
    output.emptied = cell;
  } else {
    Memory memory(bytes_of(output.tensor), output.device);
    Output copy = output;
    move_to(copy, {memory.data(), 0, memory.size()});
    if (output.device != nullptr) queues_->finish();
    taken = std::make_shared<TakenOutput>(copy.tensor, std::move(memory), output.shelf);
  }
  output.is_ready = false;
  return taken;
}

}  // namespace tenon::core
