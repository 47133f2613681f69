// Rescales weights and shifts biases, a channel at a time.
#include "core/quantise/channels.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/op.hpp"
#include "core/quantise/placement.hpp"

namespace tenon::core::quantise {
namespace {

using Factors = std::vector<double>;

std::span<float> floats_of(Tensor& tensor) {
  return {reinterpret_cast<float*>(tensor.data()), tensor.count()};
}

std::shared_ptr<Tensor> writable_copy(const Value& constant) {
  const Tensor& original = *constant.constant();
  std::shared_ptr<Tensor> copy = Tensor::allocate(original.dtype(), original.dims());
  std::copy_n(original.data(), original.byte_size(), copy->data());
  return copy;
}

/// Calls `visit(output channel, input channel, first element, count)` for each window of taps.
template <class Visit>
void for_windows(const Node& conv, const Visit& visit) {
  const Tensor& weight = *conv.inputs[1]->constant();
  const auto outputs = static_cast<size_t>(weight.dims()[0]);
  const auto depth = static_cast<size_t>(weight.dims()[1]);
  const size_t taps = weight.count() / outputs / depth;
  const size_t outputs_in_group = outputs / static_cast<size_t>(conv.attributes.integer("group"));
  for (size_t output = 0; output < outputs; ++output) {
    for (size_t i = 0; i < depth; ++i) {
      visit(output, output / outputs_in_group * depth + i, (output * depth + i) * taps, taps);
    }
  }
}

bool is_adjustable(const Layer& layer) {
  const ValuePtr bias = layer.node->input(2);
  return layer.kind == Layer::Kind::convolution && !layer.is_nested && (!bias || bias->constant());
}

/// Whether a positive factor on a channel of its input is one on that channel of its result.
bool passes_factors(const Node& node) {
  return node.is("Relu") || node.is("LeakyRelu") || (node.is("Pool") && node.outputs.size() == 1);
}

/// Only a channel that is usually large is shrunk. One with rare peaks is not told apart from those
/// whose peaks the samples missed, which a narrower range would clip. Empty if little is gained.
Factors shrinking_factors(const std::vector<Channel>& channels) {
  constexpr double usual_share = 0.9;  // of the channels, which set the range to aim for
  constexpr double usual_spread = 4;   // a channel's usual reach, in root mean squares
  constexpr double strength = 0.75;    // at 1 the readers' weights would bear all the imbalance
  constexpr double least_gain = 0.8;
  std::vector<double> reaches;
  for (const Channel& channel : channels) {
    if (channel.reach > 0) reaches.push_back(channel.reach);
  }
  if (reaches.empty()) return {};
  std::ranges::sort(reaches);
  const double aim =
      reaches[static_cast<size_t>(usual_share * static_cast<double>(reaches.size() - 1))];
  Factors factors;
  for (const Channel& channel : channels) {
    const double usual = std::min(channel.reach, usual_spread * std::sqrt(channel.mean_square));
    factors.push_back(usual > aim ? std::pow(aim / usual, strength) : 1);
  }
  return std::ranges::min(factors) < least_gain ? factors : Factors();
}

class Balancer {
 public:
  Balancer(Graph& graph, std::span<Layer> layers, Channels& channels)
      : graph_(&graph), readers_(readers_in(graph)), channels_(&channels) {
    std::unordered_map<const Tensor*, int> uses;
    for (const Layer& layer : layers) ++uses[layer.weight().constant().get()];
    for (Layer& layer : layers) {
      // A weight that layers share would have to be stored for each.
      const bool is_shared = uses[layer.weight().constant().get()] > 1;
      if (is_adjustable(layer) && !is_shared) adjustable_[layer.node] = &layer;
    }
  }

  void balance(const Node& source) {
    Spread spread;
    if (!adjustable_.contains(&source) || !follow(source.outputs[0], spread)) return;
    const auto measured = std::ranges::find_if(
        spread.values, [&](const ValuePtr& value) { return channels_->contains(value); });
    if (measured == spread.values.end()) return;
    const Factors factors = shrinking_factors(channels_->at(*measured));
    if (factors.empty()) return;
    scale_weight(source, [&](size_t output, size_t) { return factors[output]; });
    scale_bias(source, factors);
    for (const Node* reader : spread.convolutions) {
      scale_weight(*reader, [&](size_t, size_t input) { return 1 / factors[input]; });
    }
    for (const ValuePtr& value : spread.values) note_scaled(value, factors);
  }

 private:
  /// Where a factor on a convolution's result goes.
  struct Spread {
    Values values;
    std::vector<const Node*> convolutions;
  };

  /// Returns whether it ends in convolutions alone.
  bool follow(const ValuePtr& result, Spread& spread) {
    spread.values = {result};
    for (size_t i = 0; i < spread.values.size(); ++i) {
      for (const Node* reader : readers_[spread.values[i]]) {
        if (reader == nullptr) return false;
        if (adjustable_.contains(reader)) {
          spread.convolutions.push_back(reader);
        } else if (passes_factors(*reader)) {
          spread.values.push_back(reader->outputs[0]);
        } else if (!reader->op->reads_only_shapes) {
          return false;
        }
      }
    }
    return true;
  }

  void replace_constant(const Node& conv, size_t input, TensorPtr tensor) {
    ValuePtr& value =
        graph_->nodes[static_cast<size_t>(&conv - graph_->nodes.data())].inputs[input];
    value = make_constant(std::move(tensor), balanced_name(*value));
  }

  template <class Factor>
  void scale_weight(const Node& conv, const Factor& factor) {
    const std::shared_ptr<Tensor> weight = writable_copy(*conv.inputs[1]);
    const std::span<float> all = floats_of(*weight);
    for_windows(conv, [&](size_t output, size_t input, size_t first, size_t taps) {
      for (float& tap : all.subspan(first, taps))
        tap = static_cast<float>(tap * factor(output, input));
    });
    replace_constant(conv, 1, weight);
    adjustable_.at(&conv)->rounded = round_weight(*conv.inputs[1], false, 0);
    if (adjustable_.at(&conv)->rounded) return;
    unsupported("{} has weights too near the limit of float32", conv.describe());
  }

  void scale_bias(const Node& conv, const Factors& factors) {
    if (!conv.input(2)) return;
    const std::shared_ptr<Tensor> bias = writable_copy(*conv.inputs[2]);
    auto factor = factors.begin();
    for (float& each : floats_of(*bias)) each = static_cast<float>(each * *factor++);
    replace_constant(conv, 2, bias);
  }

  /// Values of one name must hold the same elements.
  static std::string balanced_name(const Value& value) {
    return value.name.empty() ? "" : value.name + ".balanced";
  }

  void note_scaled(const ValuePtr& value, const Factors& factors) {
    value->name = balanced_name(*value);
    if (!channels_->contains(value)) return;
    auto factor = factors.begin();
    for (Channel& channel : channels_->at(value)) {
      const double by = *factor++;
      channel = {channel.reach * by, channel.mean * by, channel.mean_square * by * by};
    }
  }

  Graph* graph_;
  Readers readers_;
  Channels* channels_;
  std::unordered_map<const Node*, Layer*> adjustable_;
};

/// It leaves out that padding hides some taps at the borders.
ValuePtr corrected_bias(const Layer& layer, const std::vector<Channel>& channels) {
  const Node& conv = *layer.node;
  const RoundedWeight& rounded = layer.rounded.value();
  const TensorPtr weight = Tensor::aligned(layer.weight().constant());
  const auto* const reals = reinterpret_cast<const float*>(weight->data());
  const auto* const steps = reinterpret_cast<const int8_t*>(rounded.integers->constant()->data());
  const auto* const scales =
      reinterpret_cast<const float*>(rounded.quantisation.scales->constant()->data());
  std::vector<double> bias(static_cast<size_t>(weight->dims()[0]));
  for (size_t i = 0; i < bias.size() && conv.input(2); ++i) {
    bias[i] = conv.inputs[2]->constant()->real(i);
  }
  for_windows(conv, [&](size_t output, size_t input, size_t first, size_t taps) {
    for (size_t i = first; i < first + taps; ++i) {
      bias[output] += (reals[i] - steps[i] * double{scales[output]}) * channels[input].mean;
    }
  });
  return make_constant(Tensor::of_reals(TENON_FLOAT32, {std::ssize(bias)}, bias));
}

}  // namespace

void balance_channels(Graph& graph, std::span<Layer> layers, Channels& channels) {
  Balancer balancer(graph, layers, channels);
  for (const Node& node : graph.nodes) balancer.balance(node);
}

void correct_biases(std::span<Layer> layers, const Channels& channels) {
  for (Layer& layer : layers) {
    const auto found = channels.find(layer.node->inputs[0]);
    if (is_adjustable(layer) && found != channels.end()) {
      layer.corrected_bias = corrected_bias(layer, found->second);
    }
  }
}

}  // namespace tenon::core::quantise
