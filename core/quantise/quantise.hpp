// Saves a float model as a quantised .tenon file.
#pragma once

#include "core/quantise/trials.hpp"

namespace tenon::core::quantise {

struct LayerReport {
  std::string name;
  std::string op;
  Dims shape;
  DType dtype;  // of the weight in the file
  size_t float_bytes;
  size_t bytes;
  /// For a layer that is kept in float, these are what quantising it would have cost.
  double weight_error;
  std::optional<double> error;
};

struct Report {
  std::vector<LayerReport> layers;
  std::vector<OutputError> outputs;  // none without samples
};

struct Job {
  Report run(const std::string& source, const std::string& target, const Options& options) const;

  Settings settings;
  std::vector<Sample> samples;
  StageProgress progress = [](const char*, size_t, size_t) {};
};

}  // namespace tenon::core::quantise
