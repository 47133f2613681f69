// Settles each node on one offer, and adds the conversions that this leaves.
#include <tenon/sdk/once.hpp>

#include <map>
#include <optional>

#include "core/graph/bodies.hpp"
#include "core/graph/own_format.hpp"
#include "core/passes/rewriter.hpp"
#include "core/raster/algebra.hpp"
#include "core/registry/plugin.hpp"
#include "core/schedule/format_search.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

/// In logical coordinates a change of format moves nothing.
const Op& conversion_op() {
  return sdk::made_once([] {
    const auto shapes = [](RuleContext& context) { context.set_shape(0, context.shape(0)); };
    const auto regions = [](RuleContext& context, size_t /*output*/) {
      return Regions{contiguous_region(0, product(context.shape(0)).value())};
    };
    return Op{.name = "Convert", .shapes = shapes, .regions = regions};
  });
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

bool is_transfer(const Node& node) {
  return node.assignment->way == Assignment::Way::transfer;
}

/// Builds the new list of nodes.
class Converter {
 public:
  explicit Converter(const Tiers& tiers) : tiers_(&tiers) {}

  /// Replaces `value` by its copy in `format`, which all readers share.
  void convert(ValuePtr& value, Format format) {
    if (const auto found = stand_ins_.find(value); found != stand_ins_.end()) value = found->second;
    if (!value || value->format == format) return;
    ValuePtr& copy = copies_[{value, format}];
    if (!copy) copy = make_copy(value, format);
    value = copy;
  }

  /// A download of what was uploaded is left out.
  void add(Node node) {
    if (is_transfer(node)) {
      const auto original = uploaded_from_.find(node.inputs[0]);
      if (original != uploaded_from_.end()) {
        stand_ins_[node.outputs[0]] = original->second;
        return;
      }
      if (node.outputs[0]->device != nullptr) uploaded_from_[node.outputs[0]] = node.inputs[0];
    }
    nodes_.push_back(std::move(node));
  }

  std::vector<Node> take_nodes() { return std::move(nodes_); }

 private:
  ValuePtr make_copy(ValuePtr source, Format format) {
    const Format own = is_own_format(format) ? format : source->format;
    if (!is_own_format(own) || source->constant()) return add_conversion(source, format, {});
    if (source->format != TENON_FORMAT_PLAIN && format != TENON_FORMAT_PLAIN) {
      convert(source, TENON_FORMAT_PLAIN);
      convert(source, format);
      return source;
    }
    const Assignment converter = tiers_->converter(own);
    const Device* device = source->device;
    if (converter.device() == device) return add_conversion(source, format, converter);
    ValuePtr on_host = add_transfer(source, nullptr);
    convert(on_host, format);
    return add_transfer(on_host, device);
  }

  ValuePtr add_transfer(const ValuePtr& source, const Device* device) {
    Node transfer = make_transfer(source, device);
    ValuePtr target = transfer.outputs[0];
    add(std::move(transfer));
    return target;
  }

  /// With no `converter`, it is a Raster.
  ValuePtr add_conversion(const ValuePtr& source, Format format,
                          std::optional<Assignment> converter) {
    ValuePtr target = std::make_shared<Value>(*source);
    target->format = format;
    target->name += source->name.empty() ? "" : "@" + format_name(format);
    if (source->constant()) return target;  // which is converted when it is prepared
    Node node{.op = &conversion_op(),
              .name = fmt::format("{} to {}", source->name, format_name(format)),
              .sources = "Convert",
              .inputs = {source},
              .outputs = {target}};
    node.assignment =
        std::make_shared<const Assignment>(converter ? std::move(*converter) : find_raster(node));
    add(std::move(node));
    return target;
  }

  Assignment find_raster(const Node& node) const {
    for (size_t tier = 0; tier < tiers_->size(); ++tier) {
      Assignment assignment = tiers_->claim(node, tier);
      if (assignment.has_kernel() && assignment.device() == node.inputs[0]->device) {
        return settled(std::move(assignment), 0);
      }
    }
    unsupported("no backend has a Raster kernel to convert {}", node.name);
  }

  const Tiers* tiers_;
  std::vector<Node> nodes_;
  std::map<std::pair<ValuePtr, Format>, ValuePtr> copies_;
  std::map<ValuePtr, ValuePtr> uploaded_from_;
  std::map<ValuePtr, ValuePtr> stand_ins_;  // for the results of downloads that were left out
};

/// The format in which a node reads an input, once it has one choice.
Format format_read(const Node& node, size_t input) {
  const Format present = node.inputs[input]->format;
  switch (node.assignment->way) {
    case Assignment::Way::kernel:
      return node.assignment->best().input_formats[input];
    case Assignment::Way::raster:
      return is_shaping_input(node, input) || is_own_format(present) ? TENON_FORMAT_PLAIN : present;
    default:
      return node.op->reads_only_shapes ? present : TENON_FORMAT_PLAIN;
  }
}

void apply(Node& node, const Pick& pick, Converter& converter) {
  const Assignment::Way way = node.assignment->way;
  if (node.assignment->has_kernel()) {
    node.assignment = std::make_shared<const Assignment>(settled(*node.assignment, pick.choice));
  }
  const Choice* choice = way == Assignment::Way::kernel ? &node.assignment->best() : nullptr;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i]) converter.convert(node.inputs[i], format_read(node, i));
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i]) node.outputs[i]->format = choice ? choice->output_formats[i] : pick.format;
  }
  rebind_parts(node);
}

}  // namespace

void choose_formats(Graph& graph, const Tiers& tiers) {
  const std::vector<Pick> picks = search_formats(graph);
  Converter converter(tiers);
  for (size_t i = 0; i < picks.size(); ++i) {
    apply(graph.nodes[i], picks[i], converter);
    converter.add(std::move(graph.nodes[i]));
  }
  for (ValuePtr& output : graph.outputs) converter.convert(output, TENON_FORMAT_PLAIN);
  graph.nodes = converter.take_nodes();
  drop_dead_nodes(graph);  // uploads of what went up in another format
}

}  // namespace tenon::core
