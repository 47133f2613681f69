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

}  // namespace

Session::Session(std::shared_ptr<const Model> model)
    : model_(std::move(model)),
      frame_(model_->program()),
      run_{.seed = model_->seed()},
      outputs_(model_->outputs().size()) {}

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

void Session::set_input(std::string_view name, DType dtype, std::span<const int64_t> dims,
                        const void* data) {
  const size_t index = find_input(name);
  const Model::Endpoint& input = model_->inputs()[index];
  size_t bytes = 0;
  try {
    if (dtype != input.facts.dtype) {
      invalid("it is {} but the model takes {}", dtype_name(dtype), dtype_name(input.facts.dtype));
    }
    if (dims.size() > TENON_MAX_RANK) invalid("it has more than {} axes", TENON_MAX_RANK);
    if (!fits(input.facts, dims)) {
      invalid("it has the shape {} but the model takes {}", to_string(to_shape(dims)),
              declared_shape(input));
    }
    bytes = checked_byte_size(dtype, dims);
    if (bytes != 0 && data == nullptr) invalid("its data is a null pointer");
    if (bytes != 0 && reinterpret_cast<uintptr_t>(data) % sdk::byte_size(dtype) != 0) {
      invalid("its data is not aligned to {} bytes", sdk::byte_size(dtype));
    }
  } catch (const Error& error) {
    fail(TENON_ERROR_INVALID_INPUT, "input \"{}\": {}", name, error.what());
  }
  alignas(Memory::alignment) static constexpr std::byte nothing{};
  Binding& binding = frame_.input(index);
  binding.dims.assign(dims.begin(), dims.end());
  binding.data = bytes == 0 ? &nothing : static_cast<const std::byte*>(data);
}

void Session::run() {
  has_results_ = false;
  for (size_t i = 0; i < model_->inputs().size(); ++i) {
    if (frame_.input(i).data != nullptr) continue;
    fail(TENON_ERROR_INVALID_INPUT, "input \"{}\" was not given", model_->inputs()[i].port.name);
  }
  try {
    frame_.run(run_);
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_INVALID_INPUT) throw;
    throw Error(error.status(), error.what() + describe_disagreement());
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Binding& result = frame_.output(i);
    outputs_[i] = {.struct_size = sizeof(tenon_tensor),
                   .memory = const_cast<std::byte*>(result.data),
                   .dtype = model_->outputs()[i].facts.dtype,
                   .format = TENON_FORMAT_PLAIN,
                   .rank = static_cast<int32_t>(result.dims.size()),
                   .dims = result.dims.data()};
  }
  has_results_ = true;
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

const tenon_tensor* Session::output(size_t i) const {
  return has_results_ && i < outputs_.size() ? &outputs_[i] : nullptr;
}

}  // namespace tenon::core
