// The kernels for depthwise convolutions and pools, alone and in chains.
#include "bolt/chain/chain.hpp"

#include "bolt/kernels/kernels.hpp"
#include "bolt/planning/dataflow.hpp"
#include "bolt/planning/forced.hpp"

namespace tenon::bolt {
namespace {

void offer_chain(const Wiring& wiring, const ChainParts& parts, sdk::Offer& offer) {
  const ChainOutline outline(parts);
  const bool plain = outline.expand && outline.expand->reads_plain_input();
  wiring.offer_operands(offer);
  offer.set_input_format(wiring.input(parts.first(), 0),
                         plain ? TENON_FORMAT_PLAIN : blocked_format());
  if (outline.project) {
    wiring.offer_residual_in_place(parts.last(), outline.project->channels().outputs, offer);
  }
  if (parts.mean) offer.set_output_format(1, blocked_format());
  const ChainLayout layout = outline.lay_out(parts.first().input(0).hint(),
                                             parts.last().output(0).hint(), offer.thread_count());
  offer.set_cost(layout.split.nanoseconds());
}

struct WindowKernel : Chain {
  static constexpr const char* name = "window";
  static constexpr bool takes_epilogue = true;

  using Chain::Chain;

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (const auto why = WindowLayer::refusal(node); !why.empty()) return offer.decline(why);
    offer_chain(Wiring(node), {.window = node}, offer);
  }
};

/// The nodes that a chain can end with after its window; none ends it at the window.
std::vector<std::optional<size_t>> endings(const sdk::Graph& graph, const Dataflow& dataflow,
                                           size_t window) {
  std::vector<std::optional<size_t>> found = {std::nullopt};
  const std::optional<size_t> next = dataflow.successor(window);
  if (next && can_project(graph.node(*next))) found.push_back(next);
  for (const size_t reader : dataflow.readers(window)) {
    if (is_spatial_mean(graph.node(reader))) found.emplace_back(reader);
  }
  return found;
}

struct ChainKernel : Chain {
  static constexpr const char* name = "chain";

  using Chain::Chain;

  static void find(const sdk::Graph& graph) {
    if (is_forced("separate")) return;
    const Dataflow dataflow(graph);
    const auto propose_from = [&](std::vector<size_t> nodes) {
      if (!WindowLayer::refusal(graph.node(nodes.back())).empty()) return;
      const size_t length = nodes.size();
      for (const std::optional<size_t> ending : endings(graph, dataflow, nodes.back())) {
        nodes.resize(length);
        if (ending) nodes.push_back(*ending);
        if (nodes.size() > 1) graph.propose(nodes);
      }
    };
    for (size_t i = 0; i < graph.size(); ++i) {
      propose_from({i});
      const std::optional<size_t> next = dataflow.successor(i);
      if (next && can_expand(graph.node(i))) propose_from({i, *next});
    }
  }

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const Wiring wiring(node);
    const std::optional<ChainParts> parts = ChainParts::match(wiring.parts());
    if (!parts) return offer.decline("is no chain around a depthwise Conv or a Pool");
    if (node.output_count() != (parts->mean ? 2 : 1) ||
        node.output(0).id() != parts->last().output(0).id() ||
        (parts->mean && node.output(1).id() != parts->mean->output(0).id()) ||
        wiring.epilogues_read_inner_values()) {
      return offer.decline("a value inside the chain is needed elsewhere");
    }
    offer_chain(wiring, *parts, offer);
    if (is_forced("fused")) offer.set_cost(0);
  }
};

}  // namespace

void add_chain_kernels(sdk::Backend& backend) {
  backend.add_kernel<WindowKernel>("Conv", TENON_FLOAT32, blocked_format());
  backend.add_kernel<WindowKernel>("Pool", TENON_FLOAT32, blocked_format());
  backend.add_kernel<ChainKernel>("Subgraph", TENON_FLOAT32, blocked_format());
}

}  // namespace tenon::bolt
