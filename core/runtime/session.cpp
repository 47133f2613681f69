// Checks what the application binds, and runs the model on it.
#include "core/runtime/session.hpp"

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// "[batch, 3, 224, 224]"
std::string declared_shape(const Model::Endpoint& input) {
  std::string text;
  for (size_t axis = 0; axis < input.facts.shape.size(); ++axis) {
    const Dim dim = input.facts.shape[axis];
    const auto& names = input.port.dim_names;
    const std::string name = axis < names.size() && !names[axis].empty() ? names[axis] : "?";
    text += (axis == 0 ? "" : ", ") + (dim.known() ? std::to_string(dim.value()) : name);
  }
  return "[" + text + "]";
}

bool fits(const Facts& facts, std::span<const int64_t> dims) {
  const auto allows = [](Dim declared, int64_t given) { return !conflict(declared, given); };
  return !facts.ranked ||
         std::equal(facts.shape.begin(), facts.shape.end(), dims.begin(), dims.end(), allows);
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
      resident_inputs_(model_->inputs().size()),
      frame_(model_->program()),
      run_{.seed = model_->seed()},
      results_(model_, frame_, run_.queues) {}

size_t Session::find_input(std::string_view name) const {
  const std::vector<Model::Endpoint>& inputs = model_->inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].port.name == name) return i;
  }
  std::string names;
  for (const Model::Endpoint& input : inputs) {
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", input.port.name);
  }
  fail(TENON_ERROR_INVALID_INPUT, "the model has no input \"{}\"; it has {}", name,
       names.empty() ? "none" : names);
}

size_t Session::check_input(std::string_view name, DType dtype, std::span<const int64_t> dims,
                            const void* data) const {
  const size_t index = find_input(name);
  const Model::Endpoint& input = model_->inputs()[index];
  try {
    if (dtype != input.facts.dtype) {
      invalid("it is {} but the model takes {}", dtype_name(dtype), dtype_name(input.facts.dtype));
    }
    if (dims.size() > TENON_MAX_RANK) invalid("it has more than {} axes", TENON_MAX_RANK);
    if (!fits(input.facts, dims)) {
      invalid("it has the shape {} but the model takes {}", to_string(to_shape(dims)),
              declared_shape(input));
    }
    if (checked_byte_size(dtype, dims) != 0 && data == nullptr)
      invalid("its data is a null pointer");
  } catch (const Error& error) {
    fail(TENON_ERROR_INVALID_INPUT, "input \"{}\": {}", name, error.what());
  }
  return index;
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

/// If the run fails, no device is left working on the application's memory.
void Session::run_frame() {
  try {
    frame_.run(run_);
    results_.collect();
  } catch (...) {
    tenon_error ignored;
    sdk::guard(&ignored, [&] { run_.queues.finish(); });
    throw;
  }
}

void Session::wait() {
  try {
    run_.queues.finish();
  } catch (...) {
    results_.forget();
    throw;
  }
}

void Session::enqueue() {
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
