// Dynamic programming along the nodes' order.
//
// What a prefix of picks means for the rest of the graph is only the formats in which its live
// values exist, so of prefixes that agree on those the cheapest is kept. Networks have few values
// alive at once, and the search is exact unless the cap on prefixes or on copies bites.
#include "core/schedule/format_search.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "core/graph/own_format.hpp"
#include "core/ops/op.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

constexpr size_t most_prefixes = 48;
/// Each step copies those of each prefix, which in a wide graph would take quadratic time.
constexpr size_t most_copies = 64;

/// A step's overhead, and a read and a write at the memory speed of docs/op-set.md or of a GPU.
double conversion_cost(const Value& value) {
  const auto count = static_cast<size_t>(product(value.hint.shape).value());
  const double bytes = 2 * static_cast<double>(sdk::byte_size(value.dtype(), count));
  return value.device != nullptr ? 2000 + bytes / 1000 : 60 + bytes / 16;
}

/// A backend's own format converts only from and to the plain one, and perhaps only on the host.
/// `is_in_transit` says that the value passes through there anyway.
double conversion_cost(const Value& value, Format from, Format to, bool is_in_transit) {
  if (!is_own_format(from) && !is_own_format(to)) return conversion_cost(value);
  double cost = 0;
  for (const Format format : {from, to}) {
    if (format != TENON_FORMAT_PLAIN) cost += conversion_cost(value);
    const OwnFormat* own = OwnFormat::find(format);
    if (own != nullptr && !own->has_kernel() && value.device != nullptr && !is_in_transit) {
      cost += 2 * transfer_cost(value);
    }
  }
  return cost;
}

bool is_raster(const Node& node) {
  return node.assignment->way == Assignment::Way::raster;
}

struct Usage {
  size_t number;  // in order of appearance, which keeps ties independent of addresses
  size_t last_reader = 0;
  bool is_output = false;
  bool is_in_transit = false;  // it is uploaded or downloaded
  /// Only Rasters read it, so regions will be composed through it and it will not be stored.
  bool is_virtual = true;
  Format settled_format = TENON_FORMAT_PLAIN;
};

/// A live value's number, and a format in which it exists.
struct Copy {
  size_t value;
  Format format;
  bool is_original;

  auto operator<=>(const Copy&) const = default;
};

/// The copies of live values, sorted. A value with no original here is settled, or was made plain.
using Copies = std::vector<Copy>;

struct Prefix {
  Copies copies;
  double cost = 0;
  size_t parent = 0;
  Pick pick;
};

class Search {
 public:
  explicit Search(const Graph& graph) : graph_(&graph) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      for (const ValuePtr& input : node.inputs) {
        if (!input || node.op->reads_only_shapes) continue;
        usage(input).last_reader = i;
        if (!is_raster(node)) usage(input).is_virtual = false;
        if (node.assignment->way != Assignment::Way::transfer) continue;
        usage(input).is_in_transit = usage(node.outputs[0]).is_in_transit = true;
      }
    }
    for (const ValuePtr& output : graph.outputs) {
      usage(output).is_output = true;
      usage(output).is_virtual = false;
    }
  }

  std::vector<Pick> run() {
    std::vector<std::vector<Prefix>> layers = {{Prefix{}}};
    for (size_t i = 0; i < graph_->nodes.size(); ++i) {
      std::vector<Prefix> longer = extend(layers.back(), i);
      for (Prefix& prefix : layers.back()) prefix.copies = Copies();
      settle_if_wide(longer);
      layers.push_back(std::move(longer));
    }
    std::vector<Pick> picks(graph_->nodes.size());
    size_t position = 0;
    for (size_t i = picks.size(); i-- > 0;) {
      const Prefix& prefix = layers[i + 1][position];
      picks[i] = prefix.pick;
      if (is_virtual(graph_->nodes[i])) picks[i].format = TENON_FORMAT_PLAIN;
      position = prefix.parent;
    }
    return picks;
  }

 private:
  Usage& usage(const ValuePtr& value) {
    const auto [entry, is_new] = usages_.try_emplace(value.get(), Usage{usages_.size()});
    if (is_new) by_number_.push_back(&entry->second);
    return entry->second;
  }

  Format original_format(const Prefix& prefix, size_t value) const {
    for (const Copy& copy : prefix.copies) {
      if (copy.value == value && copy.is_original) return copy.format;
    }
    return by_number_[value]->settled_format;
  }

  /// Commits to the cheapest prefix once any has too many copies.
  void settle_if_wide(std::vector<Prefix>& prefixes) {
    const auto is_wide = [](const Prefix& prefix) { return prefix.copies.size() > most_copies; };
    if (std::ranges::none_of(prefixes, is_wide)) return;
    prefixes.resize(1);
    for (const Copy& copy : std::exchange(prefixes[0].copies, {})) {
      if (copy.is_original) by_number_[copy.value]->settled_format = copy.format;
    }
  }

  bool is_virtual(const Node& node) {
    return std::all_of(node.outputs.begin(), node.outputs.end(),
                       [&](const ValuePtr& output) { return !output || usage(output).is_virtual; });
  }

  /// The prefixes that are one node longer, cheapest first.
  std::vector<Prefix> extend(const std::vector<Prefix>& prefixes, size_t index) {
    const Node& node = graph_->nodes[index];
    std::map<Copies, Prefix> cheapest;
    for (size_t parent = 0; parent < prefixes.size(); ++parent) {
      for (const Pick& pick : picks_for(node, prefixes[parent])) {
        Prefix next{prefixes[parent].copies, prefixes[parent].cost, parent, pick};
        take(node, next);
        forget_dead(index, next.copies);
        const auto [entry, is_new] = cheapest.try_emplace(next.copies, next);
        if (!is_new && next.cost < entry->second.cost) entry->second = std::move(next);
      }
    }
    std::multimap<double, Prefix*> by_cost;
    for (auto& [copies, prefix] : cheapest) by_cost.emplace(prefix.cost, &prefix);
    std::vector<Prefix> kept;
    for (const auto& [cost, prefix] : by_cost) {
      if (kept.size() < most_prefixes) kept.push_back(std::move(*prefix));
    }
    return kept;
  }

  std::vector<Pick> picks_for(const Node& node, const Prefix& prefix) {
    std::vector<Pick> picks(1);
    if (!is_raster(node)) {
      for (size_t i = 1; i < node.assignment->choices.size(); ++i) picks.push_back({.choice = i});
      return picks;
    }
    // A Raster may hand on an input's format, unless it moves the channels to another axis. That of
    // a virtual output is only a note to the Rasters that follow.
    const Facts& result = node.outputs[0]->facts;
    const bool has_channels = result.ranked && result.rank() >= 2 && !node.is("Transpose");
    if (node.assignment->at_resize || !(has_channels || is_virtual(node))) return picks;
    if (node.outputs.size() > most_copies) return picks;
    for (const ValuePtr& input : node.inputs) {
      const Format format = input ? original_format(prefix, usage(input).number) : picks[0].format;
      const auto same = [&](const Pick& pick) { return pick.format == format; };
      if (is_own_format(format) || std::any_of(picks.begin(), picks.end(), same)) continue;
      picks.push_back({.format = format});
    }
    return picks;
  }

  void take(const Node& node, Prefix& prefix) {
    const Assignment& assignment = *node.assignment;
    const Choice* choice = assignment.way == Assignment::Way::kernel
                               ? &assignment.choices[prefix.pick.choice]
                               : nullptr;
    if (choice != nullptr) prefix.cost += choice->cost;
    for (size_t i = 0; i < node.inputs.size() && !node.op->reads_only_shapes; ++i) {
      const ValuePtr& input = node.inputs[i];
      if (!input || input->constant()) continue;
      const Format original = original_format(prefix, usage(input).number);
      if (!is_raster(node) || is_shaping_input(node, i) || is_own_format(original)) {
        require(input, choice != nullptr ? choice->input_formats[i] : TENON_FORMAT_PLAIN, prefix);
      } else if (original != prefix.pick.format) {
        prefix.cost += conversion_cost(*input);
      }
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValuePtr& output = node.outputs[i];
      const Format format = choice != nullptr ? choice->output_formats[i] : prefix.pick.format;
      if (!output || format == TENON_FORMAT_PLAIN) continue;
      prefix.copies.push_back({usage(output).number, format, true});
      if (usage(output).is_output) require(output, TENON_FORMAT_PLAIN, prefix);
    }
  }

  /// Pays for a conversion unless an earlier reader has.
  void require(const ValuePtr& value, Format format, Prefix& prefix) {
    const Copy converted{usage(value).number, format, false};
    Copies& copies = prefix.copies;
    const Format original = original_format(prefix, converted.value);
    if (original == format || std::find(copies.begin(), copies.end(), converted) != copies.end()) {
      return;
    }
    prefix.cost += conversion_cost(*value, original, format, usage(value).is_in_transit);
    if (copies.size() <= most_copies) copies.push_back(converted);
  }

  void forget_dead(size_t index, Copies& copies) const {
    std::erase_if(copies,
                  [&](const Copy& copy) { return by_number_[copy.value]->last_reader <= index; });
    std::sort(copies.begin(), copies.end());
  }

  const Graph* graph_;
  std::unordered_map<const Value*, Usage> usages_;
  std::vector<Usage*> by_number_;
};

}  // namespace

std::vector<Pick> search_formats(const Graph& graph) {
  return Search(graph).run();
}

}  // namespace tenon::core
