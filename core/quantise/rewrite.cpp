// Changes nodes in place, so that their outputs keep the identity that the decisions go by.
#include "core/quantise/rewrite.hpp"

#include "core/ops/op.hpp"
#include "core/passes/rewriter.hpp"

namespace tenon::core::quantise {
namespace {

ValuePtr add_round_trip(Builder& builder, const ValuePtr& reals, Range range) {
  const Grid grid = Grid::spanning(range, 8);
  const Quantisation quantisation{TENON_UINT8, Builder::scalar(TENON_FLOAT32, grid.scale),
                                  Builder::scalar(TENON_UINT8, grid.zero_point)};
  builder.set_origin(reals->name, "QuantizeLinear");
  const ValuePtr integers = quantisation.add_quantise(builder, reals);
  builder.set_origin(reals->name, "DequantizeLinear");
  return quantisation.add_dequantise(builder, integers);
}

std::string_view input_rounding(const Settings& settings) {
  if (settings.mode == Mode::dynamic_int8) return "tensor";
  return settings.rounds_inputs && settings.mode != Mode::static_int8 ? "free" : "none";
}

void use_rounded_weight(Builder& builder, Node& node, const Layer& layer,
                        const Settings& settings) {
  const RoundedWeight& weight = layer.rounded.value();
  builder.set_origin(node.name, "DequantizeLinear");
  node.inputs[layer.weight_input()] = weight.quantisation.add_dequantise(builder, weight.integers);
  if (layer.corrected_bias) node.inputs = {node.inputs[0], node.inputs[1], layer.corrected_bias};
  if (layer.kind != Layer::Kind::product) return;
  node.op = find_builtin_op("Linear");
  node.attributes = {{"rounding", input_rounding(settings)}, {"transpose_b", 1}};
}

}  // namespace

Graph quantised_graph(Graph graph, std::span<const Layer> layers, const Ranges& ranges,
                      const Settings& settings) {
  const Placement placement =
      settings.mode == Mode::static_int8 ? place_conversions(graph, layers) : Placement();
  std::unordered_map<ValuePtr, const Layer*> by_result;
  for (const Layer& layer : layers) {
    if (!layer.is_kept) by_result[layer.node->outputs[0]] = &layer;
  }
  std::unordered_map<ValuePtr, ValuePtr> round_trips;
  const auto read_rounded = [&](Builder& builder, ValuePtr& input) {
    const auto source = placement.range_sources.find(input);
    if (source == placement.range_sources.end()) return;
    ValuePtr& rounded = round_trips[input];
    if (!rounded) rounded = add_round_trip(builder, input, ranges.at(source->second));
    input = rounded;
  };
  Workspace workspace;
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) -> std::optional<Values> {
    if (node.op->reads_only_shapes || placement.integer_nodes.contains(node.outputs[0])) {
      for (ValuePtr& input : node.inputs) read_rounded(rewriter, input);
    }
    if (const auto layer = by_result.find(node.outputs[0]); layer != by_result.end()) {
      use_rounded_weight(rewriter, node, *layer->second, settings);
    }
    return std::nullopt;
  });
  return graph;
}

Graph layer_loss_graph(Graph graph, std::span<const Layer> layers, const Ranges& ranges,
                       const Settings& settings) {
  Workspace workspace;
  Builder builder(graph, workspace);
  graph.outputs.clear();
  for (const Layer& layer : layers) {
    if (layer.is_nested) continue;
    Node twin = with_new_values(*layer.node);
    if (const auto range = ranges.find(twin.inputs[0]); range != ranges.end()) {
      twin.inputs[0] = add_round_trip(builder, twin.inputs[0], range->second);
    }
    use_rounded_weight(builder, twin, layer, settings);
    const ValuePtr& exact = layer.node->outputs[0];
    const ValuePtr loss = builder.add("Sub", {builder.add(std::move(twin))[0], exact});
    for (const ValuePtr& value : {loss, exact}) {
      graph.outputs.push_back(builder.add("Reduce", {value}, {{"kind", "sum_square"}}));
    }
  }
  return graph;
}

Graph channel_graph(Graph graph, std::span<const Node* const> convolutions) {
  Workspace workspace;
  Builder builder(graph, workspace);
  graph.outputs.clear();
  for (const Node* conv : convolutions) {
    const ValuePtr& x = conv->inputs[0];
    Dims axes = {0};
    while (axes.size() + 1 < conv->inputs[1]->facts.rank()) axes.push_back(std::ssize(axes) + 1);
    const auto by_channel = [&](const char* kind, const ValuePtr& value) {
      return builder.add("Reduce", {value, Builder::integers(axes)}, {{"kind", kind}});
    };
    const ValuePtr count =
        builder.add("Cast", {builder.add("Size", {x})}, {{"to", int{TENON_FLOAT32}}});
    graph.outputs.insert(graph.outputs.end(),
                         {by_channel("max", builder.add("Abs", {x})), by_channel("sum", x),
                          by_channel("sum_square", x), count});
  }
  return graph;
}

}  // namespace tenon::core::quantise
