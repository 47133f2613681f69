// Recognises layers, and rounds each weight once however many share it.
#include "core/quantise/layers.hpp"

#include <map>

namespace tenon::core::quantise {
namespace {

bool is_float_weight(const ValuePtr& value) {
  return value->constant() && value->dtype() == TENON_FLOAT32 && value->constant()->count() != 0;
}

bool is_weight_matrix(const ValuePtr& value) {
  return is_float_weight(value) && value->facts.rank() == 2;
}

/// A small or narrow table saves little, and is likelier to hold coordinates than embeddings.
bool is_embedding(const Node& gather) {
  constexpr int64_t least_side = 32;
  const ValuePtr& table = gather.inputs[0];
  return is_weight_matrix(table) && gather.attributes.integer("axis") % 2 == 0 &&
         std::ranges::min(table->constant()->dims()) >= least_side;
}

/// Whether Linear can stand for it.
bool is_plain_gemm(const Node& gemm) {
  const Attributes& attributes = gemm.attributes;
  if (attributes.flag("transA") || attributes.real("alpha") != 1) return false;
  const Dim width = gemm.inputs[1]->facts.shape[attributes.flag("transB") ? 0 : 1];
  return !gemm.input(2) ||
         (attributes.real("beta") == 1 && gemm.inputs[2]->facts.shape == Shape{width});
}

std::optional<Layer> as_layer(const Node& node) {
  if (node.is("Conv") && is_float_weight(node.inputs[1])) {
    return Layer{&node, Layer::Kind::convolution};
  }
  if (node.is("Gather") && is_embedding(node)) return Layer{&node, Layer::Kind::table};
  const bool is_gemm = node.is("Gemm");
  if ((!is_gemm && !node.is("MatMul")) || !is_weight_matrix(node.inputs[1]) ||
      (is_gemm && !is_plain_gemm(node))) {
    return std::nullopt;
  }
  const bool is_transposed = node.attributes.flag(is_gemm ? "transB" : "transpose_b");
  return Layer{&node, Layer::Kind::product, !is_transposed};
}

void list_layers(const Graph& graph, bool is_nested, std::vector<Layer>& layers) {
  for (const Node& node : graph.nodes) {
    for (const Graph& body : node.bodies) list_layers(body, true, layers);
    if (const std::optional<Layer> layer = as_layer(node)) {
      layers.emplace_back(*layer).is_nested = is_nested;
    }
  }
}

}  // namespace

std::vector<Layer> find_layers(const Graph& graph, const Settings& settings,
                               const StageProgress& progress) {
  std::vector<Layer> layers;
  list_layers(graph, false, layers);
  std::map<std::pair<const Tensor*, bool>, std::optional<RoundedWeight>> rounded;
  size_t done = 0;
  // Products go first, so that a table which is also a product's weight takes that form.
  for (const bool is_product : {true, false}) {
    const bool has_blocks = is_product && settings.mode == Mode::weights_int4;
    for (Layer& layer : layers) {
      if ((layer.kind == Layer::Kind::product) != is_product) continue;
      const auto [entry, is_new] =
          rounded.try_emplace({layer.weight().constant().get(), layer.has_channels_in_columns});
      if (is_new) {
        entry->second = round_weight(layer.weight(), layer.has_channels_in_columns,
                                     has_blocks ? settings.block_size : 0);
      }
      layer.rounded = entry->second;
      progress("rounding weights", ++done, layers.size());
    }
  }
  std::erase_if(layers, [](const Layer& layer) { return !layer.rounded; });
  return layers;
}

}  // namespace tenon::core::quantise
