// Settles each node on one offer, and adds the conversions that this leaves.
#include <map>

#include "core/graph/bodies.hpp"
#include "core/raster/algebra.hpp"
#include "core/registry/plugin.hpp"
#include "core/schedule/format_search.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

/// In logical coordinates a change of format moves nothing.
const Op& conversion_op() {
  static const Op op{.name = "Convert",
                     .shapes = [](RuleContext& context) { context.set_shape(0, context.shape(0)); },
                     .regions =
                         [](RuleContext& context, size_t /*output*/) {
                           return Regions{contiguous_region(0, product(context.shape(0)).value())};
                         }};
  return op;
}

/// Keeps one choice, and says of each other backend that offered why it lost.
Assignment settled(Assignment assignment, size_t chosen) {
  const Choice winner = assignment.choices[chosen];
  std::vector<const Backend*> told = {winner.creator->backend};
  for (const Choice& loser : assignment.choices) {
    const Backend* backend = loser.creator->backend;
    if (std::find(told.begin(), told.end(), backend) != told.end()) continue;
    told.push_back(backend);
    assignment.refusals.push_back(
        {backend->name,
         fmt::format("{}: estimated at {:.1f} us against {:.1f} us{}", loser.creator->name,
                     loser.cost / 1e3, winner.cost / 1e3,
                     loser.cost < winner.cost ? ", but its format costs more" : "")});
  }
  assignment.choices = {winner};
  return assignment;
}

class Converter {
 public:
  Converter(std::vector<Node>& nodes, const Tiers& tiers) : nodes_(&nodes), tiers_(&tiers) {}

  /// Replaces `value` by its copy in `format`, which all readers share.
  void convert(ValuePtr& value, Format format) {
    if (!value || value->format == format) return;
    ValuePtr& copy = copies_[{value, format}];
    if (!copy) {
      copy = std::make_shared<Value>(*value);
      copy->format = format;
      copy->name += value->name.empty() ? "" : "@" + format_name(format);
      if (!value->constant())
        add_conversion(value, copy);  // a constant's is made when it is prepared
    }
    value = copy;
  }

 private:
  void add_conversion(const ValuePtr& source, const ValuePtr& target) {
    Node node{.op = &conversion_op(),
              .name = fmt::format("{} to {}", source->name, format_name(target->format)),
              .sources = "Convert",
              .inputs = {source},
              .outputs = {target}};
    for (size_t tier = 0; tier < tiers_->size(); ++tier) {
      Assignment assignment = tiers_->claim(node, tier);
      if (assignment.choices.empty() || assignment.device() != source->device) continue;
      node.assignment = std::make_shared<const Assignment>(settled(std::move(assignment), 0));
      nodes_->push_back(std::move(node));
      return;
    }
    unsupported("no backend has a Raster kernel to convert {}", node.name);
  }

  std::vector<Node>* nodes_;
  const Tiers* tiers_;
  std::map<std::pair<ValuePtr, Format>, ValuePtr> copies_;
};

void apply(Node& node, const Pick& pick, Converter& converter) {
  const Assignment::Way way = node.assignment->way;
  if (node.assignment->has_kernel()) {
    node.assignment = std::make_shared<const Assignment>(settled(*node.assignment, pick.choice));
  }
  const Choice* choice = way == Assignment::Way::kernel ? &node.assignment->best() : nullptr;
  for (size_t i = 0; i < node.inputs.size() && !node.op->reads_only_shapes; ++i) {
    if (way == Assignment::Way::raster && !is_shaping_input(node, i)) continue;
    converter.convert(node.inputs[i], choice ? choice->input_formats[i] : TENON_FORMAT_PLAIN);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i]) node.outputs[i]->format = choice ? choice->output_formats[i] : pick.format;
  }
  rebind_parts(node);
}

}  // namespace

void choose_formats(Graph& graph, const Tiers& tiers) {
  const std::vector<Pick> picks = search_formats(graph);
  std::vector<Node> nodes;
  Converter converter(nodes, tiers);
  for (size_t i = 0; i < picks.size(); ++i) {
    apply(graph.nodes[i], picks[i], converter);
    nodes.push_back(std::move(graph.nodes[i]));
  }
  for (ValuePtr& output : graph.outputs) converter.convert(output, TENON_FORMAT_PLAIN);
  graph.nodes = std::move(nodes);
}

}  // namespace tenon::core
