// Runs graphs on the samples, to find ranges and errors.
#pragma once

#include <map>

#include "core/import/import.hpp"
#include "core/options.hpp"
#include "core/quantise/channels.hpp"
#include "core/quantise/rewrite.hpp"

namespace tenon::core::quantise {

/// The inputs of one run, by name.
using Sample = std::map<std::string, TensorPtr>;

struct OutputError {
  std::string name;
  std::optional<double> error;  // nothing if its shape changed
};

/// An error is the norm of a difference over the norm of the float result. What it is given must
/// outlive it.
class Trials {
 public:
  Trials(const ImportedModel& model, std::span<const Sample> samples, Options options,
         const StageProgress& progress);

  /// As if no layer were kept in float, so that the error of each can be told.
  Ranges calibrate(std::vector<Layer> layers, const Settings& settings) const;
  /// These three use only some of the samples, spread evenly.
  Channels measure_channels(std::span<const Layer> layers) const;
  void measure_layers(std::span<Layer> layers, const Ranges& ranges,
                      const Settings& settings) const;
  /// Of the float32 outputs.
  std::vector<OutputError> measure_outputs(Graph quantised) const;

 private:
  using Outputs = std::span<const std::span<const float>>;

  /// The graph has the model's inputs, and float32 outputs.
  void run(const Graph& graph, const char* stage, size_t most_samples,
           const std::function<void(Outputs)>& observe) const;

  const ImportedModel* model_;
  std::span<const Sample> samples_;
  Options options_;
  const StageProgress* progress_;
};

}  // namespace tenon::core::quantise
