// Lays a state out, lends it to a run, and takes or undoes what the run made of it.
#include "core/runtime/state/state.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/error.hpp"
#include "core/raster/algebra.hpp"

namespace tenon::core {

State::State(const Model& model, size_t index, Frame& frame, Queues& queues)
    : model_(&model),
      index_(index),
      slots_(&model.program().states[index]),
      dtype_(endpoint().facts.dtype),
      device_(model.program().slot(slots_->input).value->device),
      frame_(&frame),
      queues_(&queues) {}

Dims State::first_dims() const {
  if (!endpoint().first_shape) {
    fail(TENON_ERROR_INVALID_INPUT, R"(the state "{}" has no known rank, so it must be set first)",
         endpoint().port.name);
  }
  Dims dims;
  for (const auto& [number, input, axis] : *endpoint().first_shape) {
    dims.push_back(input ? frame_->input(*input).dims[axis] : number);
  }
  return dims;
}

Dims State::stored_dims(std::span<const int64_t> dims) const {
  Dims stored(dims.begin(), dims.end());
  if (slots_->is_cache()) stored[slots_->axis] = slots_->room_for(stored[slots_->axis]);
  return stored;
}

void State::fill(std::span<const int64_t> dims, const std::byte* elements) {
  const Dims stored = stored_dims(dims);
  const size_t bytes = checked_byte_size(dtype_, stored);
  Memory filled(bytes);
  if (elements == nullptr || device_ != nullptr) std::memset(filled.data(), 0, bytes);
  if (elements != nullptr && checked_byte_size(dtype_, dims) != 0) {
    const int64_t row = sdk::product(dims.subspan(slots_->axis));
    const int64_t stored_row = sdk::product(std::span(stored).subspan(slots_->axis));
    const Region rows{.axes = {{sdk::product(dims) / row, row, stored_row}, {row, 1, 1}}};
    copy_region(rows, sdk::byte_size(dtype_), elements, filled.data());
  }
  if (device_ != nullptr) {
    filled = bytes == 0 ? Memory(0, device_) : upload(*device_, filled.data(), bytes);
  }
  dims_ = Dims(dims.begin(), dims.end());
  memory_ = std::move(filled);
}

void State::set(std::span<const int64_t> dims, const std::byte* elements) {
  fill(dims, elements);
  phase_ = Phase::set;
}

const tenon_tensor* State::find() {
  if (phase_ != Phase::set) return nullptr;
  const Dims stored = stored_dims(dims_);
  view_strides_ = sdk::dense_strides(stored);
  view_ = {.struct_size = sizeof view_,
           .memory = memory_.data(),
           .dtype = dtype_,
           .format = TENON_FORMAT_PLAIN,
           .rank = static_cast<int32_t>(dims_.size()),
           .dims = dims_.data(),
           .strides = stored == dims_ ? nullptr : view_strides_.data(),
           .on_device = const_cast<Device*>(device_)};
  return &view_;
}

void State::bind() {
  if (phase_ == Phase::lost) {
    fail(TENON_ERROR_INVALID_INPUT, R"(the state "{}" was lost with its device's work: reset it)",
         endpoint().port.name);
  }
  const TensorPtr& initial = endpoint().port.initial;
  if (phase_ == Phase::unset) fill(first_dims(), initial ? initial->data() : nullptr);
  Binding& input = frame_->slot(slots_->input);
  input.data = memory_.data();
  input.dims = dims_;
  if (slots_->is_cache()) return;
  Memory& spare = frame_->spare(index_).memory;
  spare.reserve(checked_byte_size(dtype_, dims_), device_);
  frame_->destination(slots_->output) = {spare.data(), 0, spare.size()};
}

void State::copy(const std::byte* source, size_t source_offset, std::byte* target,
                 size_t target_offset, size_t bytes) {
  if (device_ == nullptr) {
    std::copy_n(source + source_offset, bytes, target + target_offset);
  } else {
    queues_->of(*device_).copy(const_cast<std::byte*>(source), source_offset, target, target_offset,
                               bytes);
  }
}

const Dims& State::next_dims() const {
  return slots_->is_cache() ? *frame_->spare(index_).write->dims
                            : frame_->output(slots_->output).dims;
}

void State::collect() {
  if (!endpoint().takes(next_dims())) {
    fail(TENON_ERROR_INVALID_INPUT, R"(the state "{}" would get the shape {}, but must be {})",
         endpoint().port.name, to_string(to_shape(next_dims())), endpoint().declared_shape());
  }
  dims_.reserve(next_dims().size());  // so that commit cannot fail
  if (slots_->is_cache()) return;
  const Binding& output = frame_->output(slots_->output);
  if (frame_->destination(slots_->output).holds(output)) return;
  Memory& spare = frame_->spare(index_).memory;
  const size_t bytes = checked_byte_size(dtype_, output.dims);
  if (bytes <= spare.size()) return copy(output.data, output.offset, spare.data(), 0, bytes);
  // With room to grow into, later runs can write their result there themselves.
  spare = Memory(2 * bytes, device_);
  copy(output.data, output.offset, spare.data(), 0, bytes);
}

void State::commit() noexcept {
  Frame::Spare& spare = frame_->spare(index_);
  phase_ = Phase::set;
  spare.has_saved = false;
  has_grown_ = next_dims() != dims_;
  dims_ = next_dims();
  if (!slots_->is_cache()) {
    std::swap(memory_, spare.memory);
  } else if (spare.write->moves) {
    memory_ = std::exchange(spare.memory, Memory());
  }
}

void State::restore(Region saved) {
  const auto size = [&](int64_t count) {
    return sdk::byte_size(dtype_, static_cast<size_t>(count));
  };
  const int64_t row = saved.axes.back().size;
  saved.axes.pop_back();
  for_each_element(saved, [&](int64_t in_cache, int64_t in_spare) {
    copy(frame_->spare(index_).memory.data(), size(in_spare), memory_.data(), size(in_cache),
         size(row));
  });
}

void State::roll_back() noexcept {
  Frame::Spare& spare = frame_->spare(index_);
  if (!std::exchange(spare.has_saved, false)) return;
  tenon_error ignored;
  const tenon_status status = sdk::guard(&ignored, [&] {
    for (const Region& saved : spare.write->saved) restore(saved);
    queues_->finish();
  });
  if (status != TENON_OK && phase_ == Phase::set) phase_ = Phase::lost;
}

}  // namespace tenon::core
