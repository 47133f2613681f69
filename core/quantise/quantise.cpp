// The quantiser's stages in order, and the choice of layers to keep in float.
#include "core/quantise/quantise.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/ops/op.hpp"
#include "core/runtime/prepare/convert.hpp"
#include "core/store/draft_file.hpp"

namespace tenon::core::quantise {
namespace {

void keep_named(std::span<Layer> layers, const std::string& pattern) {
  const auto matches = [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  bool is_found = false;
  for (Layer& layer : layers) {
    if (!matches(layer.node->name) && !matches(layer.weight().name)) continue;
    layer.is_kept = true;
    is_found = true;
  }
  if (is_found) return;
  fail(TENON_ERROR_INVALID_ARGUMENT, R"(keep: no layer matches "{}"; the first is named "{}")",
       pattern, layers[0].node->name);
}

void keep_worst(std::span<Layer> layers, size_t count) {
  std::vector<Layer*> ranked;
  for (Layer& layer : layers) {
    if (!layer.is_kept) ranked.push_back(&layer);
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const Layer* layer) {
    const double error = layer->error.value_or(layer->rounded.value().error);
    return std::isnan(error) ? HUGE_VAL : error;
  });
  ranked.resize(std::min(count, ranked.size()));
  for (Layer* layer : ranked) layer->is_kept = true;
}

LayerReport describe_layer(const Layer& layer) {
  const Tensor& weight = *layer.weight().constant();
  const RoundedWeight& rounded = layer.rounded.value();
  return {.name = layer.node->name,
          .op = layer.node->op->name,
          .shape = weight.dims(),
          .dtype = layer.is_kept ? weight.dtype() : rounded.quantisation.dtype,
          .float_bytes = weight.byte_size(),
          .bytes = layer.is_kept ? weight.byte_size() : rounded.byte_size(),
          .weight_error = rounded.error,
          .error = layer.error};
}

}  // namespace

Report Job::run(const std::string& source, const std::string& target,
                const Options& options) const {
  const bool is_static = settings.mode == Mode::static_int8;
  if (is_static && samples.empty()) {
    fail(TENON_ERROR_INVALID_ARGUMENT,
         "static quantisation needs samples to calibrate with; give some, or choose another mode");
  }
  std::error_code absent;
  if (std::filesystem::equivalent(source, target, absent)) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "{} is the float model; write to another file", target);
  }
  {
    const DraftFile trial(target, std::filesystem::perms::owner_write);  // fails before the work
  }
  ImportedModel model = read_for_saving(source, options);
  std::vector<Layer> layers = find_layers(model.graph, settings, progress);
  if (layers.empty()) {
    unsupported("{} has no convolution, product or embedding with a float32 weight to quantise",
                source);
  }
  for (const std::string& pattern : settings.kept_patterns) keep_named(layers, pattern);

  const Trials trials(model, samples, options, progress);
  Ranges ranges;
  if (is_static) {
    Channels channels = trials.measure_channels(layers);
    balance_channels(model.graph, layers, channels);
    correct_biases(layers, channels);
    ranges = trials.calibrate(layers, settings);
  }
  if (!samples.empty()) trials.measure_layers(layers, ranges, settings);
  keep_worst(layers, settings.kept_worst);

  Report report;
  std::ranges::transform(layers, std::back_inserter(report.layers), describe_layer);
  Graph quantised = quantised_graph(model.graph, layers, ranges, settings);
  if (!samples.empty()) report.outputs = trials.measure_outputs(quantised);
  model.graph = std::move(quantised);
  save(std::move(model), target, options, false);
  return report;
}

}  // namespace tenon::core::quantise
