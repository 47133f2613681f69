// Checks what the application binds, and runs the model on it.
#include "core/runtime/session.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// `role` is "input" or "state".
[[noreturn]] void refuse_name(std::span<const Model::Endpoint> endpoints, std::string_view role,
                              std::string_view name) {
  std::string names;
  for (const Model::Endpoint& endpoint : endpoints) {
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", endpoint.port.name);
  }
  fail(TENON_ERROR_INVALID_INPUT, "the model has no {} \"{}\"; it has {}", role, name,
       names.empty() ? "none" : names);
}

void check_tensor(const Model::Endpoint& endpoint, std::string_view role, DType dtype,
                  std::span<const int64_t> dims, const void* data) {
  check_rank(dims.size());
  try {
    if (dtype != endpoint.facts.dtype) {
      invalid("it is {} but the model takes {}", dtype_name(dtype),
              dtype_name(endpoint.facts.dtype));
    }
    if (!endpoint.takes(dims)) {
      invalid("it has the shape {} but the model takes {}", to_string(to_shape(dims)),
              endpoint.declared_shape());
    }
    if (checked_byte_size(dtype, dims) != 0 && data == nullptr)
      invalid("its data is a null pointer");
  } catch (const Error& error) {
    fail(TENON_ERROR_INVALID_INPUT, "{} \"{}\": {}", role, endpoint.port.name, error.what());
  }
}

void require_aligned(std::string_view name, uintptr_t position, size_t alignment) {
  if (position % alignment == 0) return;
  fail(TENON_ERROR_INVALID_INPUT, "input \"{}\": its data is not aligned to {} bytes", name,
       alignment);
}

void point(Binding& binding, std::span<const int64_t> dims, const void* data, size_t offset) {
  binding.dims.assign(dims.begin(), dims.end());
  binding.data = static_cast<const std::byte*>(data);
  binding.offset = offset;
}

}  // namespace

Session::Session(std::shared_ptr<const Model> model)
    : model_(std::move(model)),
      budget_(model_->budget().for_session()),
      resident_inputs_(model_->inputs().size()),
      frame_(model_->program()),
      run_{.seed = model_->seed()},
      results_(model_, frame_, run_.queues) {
  for (size_t i = 0; i < model_->inputs().size(); ++i) {
    input_numbers_.emplace(model_->inputs()[i].port.name, i);
  }
  for (size_t i = 0; i < model_->states().size(); ++i) {
    state_numbers_.emplace(model_->states()[i].port.name, i);
    states_.emplace_back(*model_, i, frame_, run_.queues);
  }
}

State& Session::named_state(std::string_view name) {
  const auto found = state_numbers_.find(name);
  if (found == state_numbers_.end()) refuse_name(model_->states(), "state", name);
  return states_[found->second];
}

size_t Session::check_input(std::string_view name, DType dtype, std::span<const int64_t> dims,
                            const void* data) const {
  const Budget::Scope in_force(*budget_);
  const auto found = input_numbers_.find(name);
  if (found == input_numbers_.end()) refuse_name(model_->inputs(), "input", name);
  check_tensor(model_->inputs()[found->second], "input", dtype, dims, data);
  return found->second;
}

void Session::set_input(std::string_view name, DType dtype, std::span<const int64_t> dims,
                        const void* data) {
  const size_t index = check_input(name, dtype, dims, data);
  const size_t bytes = checked_byte_size(dtype, dims);
  alignas(Memory::alignment) static constexpr std::byte nothing{};
  if (bytes == 0) data = &nothing;
  require_aligned(name, reinterpret_cast<uintptr_t>(data), sdk::byte_size(dtype));
  if (const Device* home = device(model_->program().inputs[index])) {
    keep_resident(index, *home, data, bytes);
    data = resident_inputs_[index].data();
  }
  point(frame_.input(index), dims, data, 0);
}

/// The memory is reused where it can be, since a recording holds its address.
void Session::keep_resident(size_t input, const Device& home, const void* data, size_t bytes) {
  Memory& memory = resident_inputs_[input];
  if (memory.data() == nullptr || memory.size() < bytes) {
    memory = upload(home, data, bytes);
    return;
  }
  Queue& queue = run_.queues.of(home);
  queue.upload(data, memory.data(), 0, bytes);
  queue.finish();
}

void Session::set_device_input(std::string_view name, const tenon_tensor& tensor) {
  const std::span dims(tensor.dims, static_cast<size_t>(std::max(tensor.rank, 0)));
  const size_t index = check_input(name, tensor.dtype, dims, tensor.memory);
  const Device* home = device(model_->program().inputs[index]);
  if (home == nullptr) {
    fail(TENON_ERROR_INVALID_INPUT,
         "input \"{}\" is in host memory: resident is not set, or the host reads it", name);
  }
  if (tensor.format != TENON_FORMAT_PLAIN || tensor.strides != nullptr ||
      tensor.memory == nullptr) {
    fail(TENON_ERROR_INVALID_INPUT, "input \"{}\" must be plain and dense, with a handle", name);
  }
  require_aligned(name, tensor.offset, std::max(home->alignment(), sdk::byte_size(tensor.dtype)));
  try {
    home->check_memory(tensor.memory, tensor.offset, checked_byte_size(tensor.dtype, dims));
  } catch (const Error& error) {
    fail(TENON_ERROR_INVALID_INPUT, "input \"{}\": {}", name, error.what());
  }
  point(frame_.input(index), dims, tensor.memory, tensor.offset);
}

void Session::set_stream(std::string_view backend, void* stream) {
  run_.queues.of(model_->device(backend)).use_stream(stream);
}

void Session::await_states() {
  if (are_states_pending_) wait();
}

void Session::reset_states() {
  await_states();
  for (State& state : states_) state.reset();
}

void Session::set_state(std::string_view name, DType dtype, std::span<const int64_t> dims,
                        const void* data) {
  State& state = named_state(name);
  const Budget::Scope in_force(*budget_);
  check_tensor(state.endpoint(), "state", dtype, dims, data);
  await_states();
  state.set(dims, static_cast<const std::byte*>(data));
  results_.forget();  // a resident output may lie in the old value
}

const tenon_tensor* Session::find_state(std::string_view name) {
  State& state = named_state(name);
  await_states();
  return state.find();
}

/// If the run fails, no device is left working on the application's memory.
void Session::run_frame() {
  const Budget::Scope in_force(*budget_);
  run_.trips = 0;
  frame_.drop_collections();
  frame_.set_restless(std::ranges::any_of(states_, &State::is_restless));
  try {
    for (State& state : states_) state.bind();
    frame_.run(run_);
    for (State& state : states_) state.collect();
    results_.collect();
  } catch (...) {
    tenon_error ignored;
    sdk::guard(&ignored, [&] { run_.queues.finish(); });
    for (State& state : states_) state.roll_back();
    throw;
  }
  are_states_pending_ = !states_.empty();
}

void Session::wait() {
  const bool were_pending = std::exchange(are_states_pending_, false);
  try {
    run_.queues.finish();
  } catch (...) {
    results_.forget();
    for (State& state : states_) state.roll_back();
    throw;
  }
  if (!were_pending) return;
  for (State& state : states_) state.commit();
}

void Session::enqueue() {
  await_states();
  results_.forget();
  for (size_t i = 0; i < model_->inputs().size(); ++i) {
    if (frame_.input(i).data != nullptr) continue;
    fail(TENON_ERROR_INVALID_INPUT, "input \"{}\" was not given", model_->inputs()[i].port.name);
  }
  results_.prepare();
  try {
    run_frame();
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_INVALID_INPUT) throw;
    throw Error(error.status(), error.what() + describe_disagreement());
  }
}

/// Exporters reuse names loosely, so two sizes under one name are no error, only a likely cause.
std::string Session::describe_disagreement() {
  std::map<std::string_view, std::pair<std::string_view, int64_t>> first_seen;
  for (size_t i = 0; i < model_->inputs().size(); ++i) {
    const Port& port = model_->inputs()[i].port;
    const Dims& dims = frame_.input(i).dims;
    for (size_t axis = 0; axis < std::min(dims.size(), port.dim_names.size()); ++axis) {
      const std::string& name = port.dim_names[axis];
      const auto [owner, size] = first_seen.try_emplace(name, port.name, dims[axis]).first->second;
      if (name.empty() || size == dims[axis]) continue;
      return fmt::format(R"(; the dimension "{}" is {} in input "{}" but {} in input "{}")", name,
                         size, owner, dims[axis], port.name);
    }
  }
  return "";
}

}  // namespace tenon::core
