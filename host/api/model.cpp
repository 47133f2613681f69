// The C API's models: loading, inputs, outputs and metadata.
#include "core/registry/plugin.hpp"
#include "host/api/boundary.hpp"

namespace tenon::api {
namespace {

/// DLPack's kDLCPU and kDLExtDev.
constexpr int32_t dlpack_host = 1;
constexpr int32_t dlpack_other = 12;

void describe_place(tenon_port& port, const core::Device* device) {
  port.device = "";
  port.dlpack_type = dlpack_host;
  if (device == nullptr) return;
  port.device = device->backend().name.c_str();
  port.dlpack_type = device->info().dlpack_type != 0 ? device->info().dlpack_type : dlpack_other;
  port.dlpack_id = device->info().dlpack_id;
}

tenon_port describe(const core::Model::Endpoint& endpoint, Keeper& keeper) {
  const core::Shape& shape = endpoint.facts.shape;
  const std::vector<std::string>& names = endpoint.port.dim_names;
  std::vector<int64_t> dims;
  std::vector<const char*> dim_names;
  for (const core::Dim dim : shape) dims.push_back(dim.value_or(TENON_UNKNOWN));
  const auto& declared = endpoint.port.declared;
  const size_t axes = std::max(shape.size(), declared ? declared->size() : 0);
  for (size_t axis = 0; axis < axes; ++axis) {
    const bool is_named = names.size() == axes && (axis >= shape.size() || !shape[axis].known());
    dim_names.push_back(is_named ? names[axis].c_str() : "");
  }
  return {.struct_size = sizeof(tenon_port),
          .name = endpoint.port.name.c_str(),
          .dtype = endpoint.facts.dtype,
          .rank = endpoint.facts.ranked ? static_cast<int32_t>(shape.size()) : TENON_UNKNOWN,
          .dims = keeper.list(std::move(dims)),
          .dim_names = keeper.list(std::move(dim_names)),
          .hint_rank = static_cast<int32_t>(endpoint.hint.size()),
          .hint_dims = endpoint.hint.data(),
          .declared_rank = declared ? static_cast<int32_t>(declared->size()) : TENON_UNKNOWN,
          .declared_dims = declared ? declared->data() : nullptr,
          .scale = endpoint.port.scale,
          .zero_point = endpoint.port.zero_point};
}

void load(const core::Reader& read, const tenon_options* options, tenon_model** result) {
  required(result, "model") = nullptr;
  auto handle = std::make_unique<tenon_model>();
  handle->model = std::make_shared<core::Model>(read, options ? options->options : core::Options());
  for (const auto& input : handle->model->inputs()) {
    handle->inputs.push_back(describe(input, handle->keeper));
  }
  for (const auto& output : handle->model->outputs()) {
    handle->outputs.push_back(describe(output, handle->keeper));
  }
  const core::Program& program = handle->model->program();
  for (size_t i = 0; i < handle->inputs.size(); ++i) {
    describe_place(handle->inputs[i], program.slot(program.inputs[i]).value->device);
  }
  for (size_t i = 0; i < handle->outputs.size(); ++i) {
    describe_place(handle->outputs[i], program.slot(program.outputs[i]).value->device);
  }
  for (size_t i = 0; i < program.states.size(); ++i) {
    handle->states.push_back(describe(handle->model->states()[i], handle->keeper));
    describe_place(handle->states[i], program.slot(program.states[i].input).value->device);
  }
  for (const auto& [key, value] : handle->model->metadata()) {
    handle->metadata.push_back({sizeof(tenon_property), key.c_str(), value.c_str()});
  }
  *result = handle.release();
}

template <class T>
size_t count(const tenon_model* model, std::vector<T> tenon_model::* list) {
  return model == nullptr ? 0 : (model->*list).size();
}

template <class T>
const T* entry(const tenon_model* model, std::vector<T> tenon_model::* list, size_t index) {
  return index < count(model, list) ? &(model->*list)[index] : nullptr;
}

}  // namespace
}  // namespace tenon::api

using namespace tenon;

tenon_status tenon_model_load(const char* path, const tenon_options* options, tenon_model** model) {
  const auto read = [&](const core::ImportOptions& wishes, core::Workspace& workspace) {
    return core::import_file(&api::required(path, "path"), wishes, workspace);
  };
  return api::guard([&] { api::load(read, options, model); });
}

tenon_status tenon_model_load_bytes(const void* bytes, size_t size, const tenon_options* options,
                                    tenon_model** model) {
  const auto read = [&](const core::ImportOptions& wishes, core::Workspace& workspace) {
    const auto* first = static_cast<const std::byte*>(bytes);
    if (size != 0) api::required(first, "bytes");
    return core::import_bytes({first, size}, wishes, workspace);
  };
  return api::guard([&] { api::load(read, options, model); });
}

void tenon_model_destroy(tenon_model* model) {
  api::destroy(model);
}

size_t tenon_model_input_count(const tenon_model* model) {
  return api::count(model, &tenon_model::inputs);
}

const tenon_port* tenon_model_input(const tenon_model* model, size_t index) {
  return api::entry(model, &tenon_model::inputs, index);
}

size_t tenon_model_output_count(const tenon_model* model) {
  return api::count(model, &tenon_model::outputs);
}

const tenon_port* tenon_model_output(const tenon_model* model, size_t index) {
  return api::entry(model, &tenon_model::outputs, index);
}

size_t tenon_model_state_count(const tenon_model* model) {
  return api::count(model, &tenon_model::states);
}

const tenon_port* tenon_model_state(const tenon_model* model, size_t index) {
  return api::entry(model, &tenon_model::states, index);
}

size_t tenon_model_metadata_count(const tenon_model* model) {
  return api::count(model, &tenon_model::metadata);
}

const tenon_property* tenon_model_metadata(const tenon_model* model, size_t index) {
  return api::entry(model, &tenon_model::metadata, index);
}

size_t tenon_model_thread_count(const tenon_model* model) {
  return model == nullptr ? 0 : model->model->thread_count();
}
