// The C API's quantizer.
#include <tenon/quantize.h>
#include <nlohmann/json.hpp>

#include "core/quantise/quantise.hpp"
#include "host/api/boundary.hpp"

using namespace tenon;

struct tenon_quantizer {
  core::quantise::Job job;
  std::string report;
};

namespace {

std::string report_json(const core::quantise::Report& report) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](std::optional<double> error) { return error ? Json(*error) : Json(); };
  Json json = {{"layers", Json::array()}, {"outputs", Json::array()}};
  for (const core::quantise::LayerReport& layer : report.layers) {
    json["layers"].push_back({{"name", layer.name},
                              {"op", layer.op},
                              {"shape", layer.shape},
                              {"dtype", std::string(core::dtype_name(layer.dtype))},
                              {"float_bytes", layer.float_bytes},
                              {"bytes", layer.bytes},
                              {"weight_error", layer.weight_error},
                              {"error", or_null(layer.error)}});
  }
  for (const auto& [name, error] : report.outputs) {
    json["outputs"].push_back({{"name", name}, {"error", or_null(error)}});
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

core::quantise::Job& job_of(tenon_quantizer* quantizer) {
  return api::required(quantizer, "quantizer").job;
}

}  // namespace

tenon_status tenon_quantizer_create(tenon_quantizer** quantizer) {
  return api::guard([&] {
    api::required(quantizer, "quantizer") = nullptr;
    *quantizer = new tenon_quantizer;
  });
}

void tenon_quantizer_destroy(tenon_quantizer* quantizer) {
  delete quantizer;
}

tenon_status tenon_quantizer_set(tenon_quantizer* quantizer, const char* key, const char* value) {
  return api::guard([&] {
    job_of(quantizer).settings.set(&api::required(key, "key"), &api::required(value, "value"));
  });
}

tenon_status tenon_quantizer_set_input(tenon_quantizer* quantizer, size_t sample, const char* name,
                                       tenon_dtype dtype, size_t rank, const int64_t* dims,
                                       const void* data) {
  return api::guard([&] {
    std::vector<core::quantise::Sample>& samples = job_of(quantizer).samples;
    if (sample > samples.size()) {
      core::fail(TENON_ERROR_INVALID_ARGUMENT, "sample {} is given before sample {}", sample,
                 samples.size());
    }
    if (rank > TENON_MAX_RANK || sdk::dtype_info(dtype).bits == 0) {
      core::fail(TENON_ERROR_INVALID_ARGUMENT, "no tensor has rank {} and dtype {}", rank,
                 static_cast<int>(dtype));
    }
    const std::string input = &api::required(name, "name");
    if (rank != 0) api::required(dims, "dims");
    const core::Dims shape(dims, dims + rank);
    if (core::checked_byte_size(dtype, shape) != 0) {
      api::required(static_cast<const std::byte*>(data), "data");
    }
    core::TensorPtr tensor = core::Tensor::copy_of(dtype, shape, data);
    samples.resize(std::max(samples.size(), sample + 1));
    samples[sample][input] = std::move(tensor);
  });
}

tenon_status tenon_quantizer_set_progress(tenon_quantizer* quantizer, tenon_stage_callback callback,
                                          void* user_data) {
  return api::guard([&] {
    job_of(quantizer).progress = [=](const char* stage, size_t done, size_t total) {
      const core::InApplication outside;
      if (callback == nullptr || callback(user_data, stage, done, total) == 0) return;
      core::fail(TENON_ERROR_CANCELLED, "a callback stopped the quantiser");
    };
  });
}

tenon_status tenon_quantizer_run(tenon_quantizer* quantizer, const char* source, const char* target,
                                 const tenon_options* options, const char** report) {
  return api::guard([&] {
    if (report != nullptr) *report = nullptr;
    const core::quantise::Report result =
        job_of(quantizer).run(&api::required(source, "source"), &api::required(target, "target"),
                              options != nullptr ? options->options : core::Options());
    quantizer->report = report_json(result);
    if (report != nullptr) *report = quantizer->report.c_str();
  });
}
