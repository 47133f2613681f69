// Loads each graph as a model of its own, with the values of interest as its outputs.
#include "core/quantise/trials.hpp"

#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <cmath>

#include "core/passes/rewriter.hpp"
#include "core/quantise/histogram.hpp"
#include "core/runtime/session.hpp"

namespace tenon::core::quantise {
namespace {

constexpr size_t samples_for_channels = 64;
constexpr size_t samples_for_layers = 8;
constexpr size_t samples_for_outputs = 16;

/// Sums of squares.
struct Loss {
  double relative() const { return lost == 0 ? 0 : std::sqrt(lost / whole); }

  double lost = 0;
  double whole = 0;
};

class ChannelSums {
 public:
  /// Takes the four outputs that channel_graph has for a convolution.
  void add(std::span<const std::span<const float>> outputs) {
    sums_.resize(outputs[0].size());
    for (size_t i = 0; i < sums_.size(); ++i) {
      sums_[i].reach = std::max<double>(sums_[i].reach, outputs[0][i]);
      sums_[i].mean += outputs[1][i];
      sums_[i].mean_square += outputs[2][i];
    }
    count_ += outputs[3][0] / static_cast<double>(sums_.size());
  }

  /// Nothing unless all are finite.
  std::optional<std::vector<Channel>> means() const {
    std::vector<Channel> channels;
    for (const Channel& sum : sums_) {
      if (count_ == 0 || !std::isfinite(sum.mean_square)) return std::nullopt;
      channels.push_back({sum.reach, sum.mean / count_, sum.mean_square / count_});
    }
    return channels;
  }

 private:
  std::vector<Channel> sums_;
  double count_ = 0;  // in each channel
};

/// The copies share their elements with the originals.
void copy_constants(Graph& graph, std::unordered_map<ValuePtr, ValuePtr>& copies) {
  const auto replace = [&](Values& values) {
    for (ValuePtr& value : values) {
      if (!value || !value->constant()) continue;
      value = copies.try_emplace(value, std::make_shared<Value>(*value)).first->second;
    }
  };
  for (Node& node : graph.nodes) {
    replace(node.inputs);
    for (Graph& body : node.bodies) copy_constants(body, copies);
  }
  replace(graph.outputs);
}

bool feeds_state(const ImportedModel& model, const Port& output) {
  return std::ranges::count(model.inputs, output.name, &Port::fed_by) != 0;
}

/// A load changes its values, and empties the weights that it packs, so each gets a copy.
Reader copy_reader(const ImportedModel& model, const Graph& graph) {
  return [&model, &graph](const ImportOptions&, Workspace& workspace) {
    ImportedModel copy{.inputs = model.inputs, .is_simplified = model.is_simplified};
    for (const ValuePtr& input : graph.inputs) {
      copy.graph.inputs.push_back(std::make_shared<Value>(*input));
    }
    Graph source = graph;
    for (const ValuePtr& output : graph.outputs) copy.outputs.push_back({output->name, {}});
    for (size_t i = 0; i < model.outputs.size(); ++i) {
      if (!feeds_state(model, model.outputs[i])) continue;
      source.outputs.push_back(model.graph.outputs[i]);
      copy.outputs.push_back(model.outputs[i]);
    }
    std::unordered_map<ValuePtr, ValuePtr> constants;
    copy_constants(source, constants);
    copy.graph.outputs = Builder(copy.graph, workspace).splice(source, copy.graph.inputs);
    drop_dead_nodes(copy.graph);
    return copy;
  };
}

void run_sample(Session& session, const Sample& sample, std::span<const Port> inputs) {
  for (const auto& [name, tensor] : sample) {
    session.set_input(name, tensor->dtype(), tensor->dims(), tensor->data());
  }
  for (const Port& input : inputs) {
    if (sample.contains(input.name) || !input.fed_by.empty()) continue;
    fail(TENON_ERROR_INVALID_INPUT, "input \"{}\" is missing", input.name);
  }
  session.enqueue();
  session.wait();
}

}  // namespace

Trials::Trials(const ImportedModel& model, std::span<const Sample> samples, Options options,
               const StageProgress& progress)
    : model_(&model), samples_(samples), options_(std::move(options)), progress_(&progress) {
  options_.precision = TENON_FLOAT32;
  options_.tune = TENON_TUNE_OFF;
  options_.resident = false;
  options_.carry.clear();
}

void Trials::run(const Graph& graph, const char* stage, size_t most_samples,
                 const std::function<void(Outputs)>& observe) const {
  if (graph.outputs.empty()) return;
  const size_t count = std::min(most_samples, samples_.size());
  (*progress_)(stage, 0, count);
  Session session(std::make_shared<const Model>(copy_reader(*model_, graph), options_));
  std::vector<std::span<const float>> outputs(graph.outputs.size());
  for (size_t done = 0; done < count; ++done) {
    const size_t number = done * samples_.size() / count;
    try {
      run_sample(session, samples_[number], model_->inputs);
      for (size_t i = 0; i < outputs.size(); ++i) {
        outputs[i] = sdk::Tensor(*session.results().find(i)).elements<const float>();
      }
      observe(outputs);
    } catch (const Error& error) {
      fail(error.status(), "sample {}: {}", number, error.what());
    }
    (*progress_)(stage, done + 1, count);
  }
}

Ranges Trials::calibrate(std::vector<Layer> layers, const Settings& settings) const {
  for (Layer& layer : layers) layer.is_kept = false;
  Graph graph = model_->graph;
  const Placement placement = place_conversions(graph, layers);
  graph.outputs.clear();
  const auto watch = [&](const Values& values) {
    std::ranges::copy_if(values, std::back_inserter(graph.outputs), [&](const ValuePtr& value) {
      return placement.range_sources.contains(value);
    });
  };
  watch(graph.inputs);
  for (const Node& node : graph.nodes) watch(node.outputs);

  std::vector<Histogram> histograms(graph.outputs.size());
  run(graph, "calibrating", samples_.size(), [&](Outputs outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (histograms[i].add(outputs[i])) continue;
      fail(TENON_ERROR_INVALID_INPUT, "\"{}\" holds NaN or an infinity, which no range covers",
           graph.outputs[i]->name);
    }
  });
  Ranges ranges;
  for (size_t i = 0; i < histograms.size(); ++i) {
    ranges[graph.outputs[i]] = histograms[i].choose_range(settings);
  }
  trim_terms_before_relu(model_->graph, placement, ranges);
  return ranges;
}

Channels Trials::measure_channels(std::span<const Layer> layers) const {
  std::vector<const Node*> convolutions;
  for (const Layer& layer : layers) {
    if (layer.kind == Layer::Kind::convolution && !layer.is_nested)
      convolutions.push_back(layer.node);
  }
  std::vector<ChannelSums> sums(convolutions.size());
  run(channel_graph(model_->graph, convolutions), "measuring channels", samples_for_channels,
      [&](Outputs outputs) {
        for (size_t i = 0; i < sums.size(); ++i) sums[i].add(outputs.subspan(4 * i, 4));
      });
  Channels channels;
  for (size_t i = 0; i < sums.size(); ++i) {
    if (auto means = sums[i].means()) channels[convolutions[i]->inputs[0]] = std::move(*means);
  }
  return channels;
}

void Trials::measure_layers(std::span<Layer> layers, const Ranges& ranges,
                            const Settings& settings) const {
  const Graph graph = layer_loss_graph(model_->graph, layers, ranges, settings);
  std::vector<Loss> losses(graph.outputs.size() / 2);
  run(graph, "measuring layers", samples_for_layers, [&](Outputs outputs) {
    for (size_t i = 0; i < losses.size(); ++i) {
      losses[i].lost += outputs[2 * i][0];
      losses[i].whole += outputs[2 * i + 1][0];
    }
  });
  auto loss = losses.begin();
  for (Layer& layer : layers) {
    if (!layer.is_nested) layer.error = (loss++)->relative();
  }
}

std::vector<OutputError> Trials::measure_outputs(Graph quantised) const {
  Graph exact = model_->graph;
  std::vector<OutputError> errors;
  for (size_t i = 0; i < exact.outputs.size(); ++i) {
    const Facts& facts = exact.outputs[i]->facts;
    if (facts.dtype == TENON_FLOAT32 && facts.container == Container::tensor &&
        !feeds_state(*model_, model_->outputs[i])) {
      errors.push_back({model_->outputs[i].name, 0.0});
    } else {
      exact.outputs[i] = quantised.outputs[i] = nullptr;
    }
  }
  std::erase(exact.outputs, nullptr);
  std::erase(quantised.outputs, nullptr);

  std::vector<std::vector<float>> expected;
  run(exact, "running in float", samples_for_outputs, [&](Outputs outputs) {
    for (const auto& output : outputs) expected.emplace_back(output.begin(), output.end());
  });
  std::vector<Loss> losses(errors.size());
  size_t next = 0;
  run(quantised, "running quantised", samples_for_outputs, [&](Outputs outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::vector<float>& wanted = expected[next++];
      if (wanted.size() != outputs[i].size()) errors[i].error.reset();
      for (size_t j = 0; j < wanted.size() && errors[i].error; ++j) {
        losses[i].lost += std::pow(double{outputs[i][j]} - wanted[j], 2);
        losses[i].whole += std::pow(wanted[j], 2);
      }
      if (errors[i].error) errors[i].error = losses[i].relative();
    }
  });
  return errors;
}

}  // namespace tenon::core::quantise
