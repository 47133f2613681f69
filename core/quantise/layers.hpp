// Finds the nodes whose weights can be quantised.
#pragma once

#include <functional>

#include "core/quantise/settings.hpp"
#include "core/quantise/weights.hpp"

namespace tenon::core::quantise {

/// Told of each stage as it goes on; a stage's last call has `done` equal to `total`.
using StageProgress = std::function<void(const char* stage, size_t done, size_t total)>;

struct Layer {
  enum class Kind : uint8_t { convolution, product, table };

  size_t weight_input() const { return kind == Kind::table ? 0 : 1; }
  const Value& weight() const { return *node->inputs[weight_input()]; }
  /// Whether a calibrated range can round its input.
  bool takes_integers() const { return !is_nested && kind != Kind::table; }

  const Node* node;
  Kind kind;
  bool has_channels_in_columns = false;
  bool is_nested = false;  // in a branch or a loop
  std::optional<RoundedWeight> rounded = std::nullopt;
  ValuePtr corrected_bias = nullptr;           // to go with the rounded weight; null for its own
  std::optional<double> error = std::nullopt;  // of its result, if it alone is quantised
  bool is_kept = false;                        // in float
};

/// In the graph's order, each with its weight rounded. They point into the graph.
std::vector<Layer> find_layers(const Graph& graph, const Settings& settings,
                               const StageProgress& progress);

}  // namespace tenon::core::quantise
