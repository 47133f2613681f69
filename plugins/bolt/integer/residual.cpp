// A quantised Conv that adds its residual as it writes, and rounds both results as if apart.
#include <algorithm>
#include <optional>

#include "bolt/integer/convolution.hpp"
#include "bolt/integer/kernels.hpp"
#include "bolt/layers/wiring.hpp"
#include "bolt/planning/dataflow.hpp"
#include "bolt/planning/forced.hpp"
#include "common/integer/arithmetic.hpp"
#include "common/integer/kernels.hpp"

namespace tenon::bolt {
namespace {

/// The input of `add` that is the result of `conv`.
size_t convolved_input(const sdk::Node& conv, const sdk::Node& add) {
  return add.input(0).id() == conv.output(0).id() ? 0 : 1;
}

bool is_residual_pair(const sdk::Node& conv, const sdk::Node& add) {
  return conv.op() == "Conv" && add.op() == "Add" && integer::is_coded(conv.output(0)) &&
         integer::product_refusal(conv).empty() && integer::can_combine(add) &&
         add.input(0).rank() == add.input(1).rank() &&
         std::ranges::equal(add.input(0).hint(), add.input(1).hint());
}

class IntegerConvAdd {
 public:
  static constexpr const char* name = "integer-conv-add";
  static constexpr bool takes_quantised = true;

  struct State {
    IntegerConvolution::Plan plan;
    /// At shapes that broadcast, the convolution goes to scratch memory and is added from there.
    std::optional<integer::Combiner> combiner;
    size_t convolved = 0;
  };

  static void find(const sdk::Graph& graph) {
    if (is_forced("separate")) return;
    const Dataflow dataflow(graph);
    // Of two convolutions that meet, the one that is proposed first is taken.
    for (size_t i = graph.size(); i-- > 0;) {
      const std::span<const size_t> readers = dataflow.readers(i);
      if (readers.size() != 1 || !is_residual_pair(graph.node(i), graph.node(readers[0]))) continue;
      graph.propose(std::vector{i, readers[0]});
    }
  }

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.part_count() != 2 || !is_residual_pair(node.part(0), node.part(1))) {
      return offer.decline("is no quantised Conv and Add");
    }
    if (node.output_count() != 1) return offer.decline("the Conv's result is needed elsewhere");
    const Wiring wiring(node);
    const size_t residual = residual_input(node);
    wiring.offer_operands(offer);
    offer.set_input_format(0, offer.format());
    offer.set_input_format(residual, offer.format());
    if (residual != 0 && node.input(residual).dtype() == node.output(0).dtype()) {
      offer.allow_in_place(residual);
    }
    offer.set_cost(IntegerConvolution::cost(node.part(0), offer.thread_count()));
  }

  IntegerConvAdd(const sdk::Node& node, const sdk::Environment& environment)
      : convolution_(node.part(0), environment),
        addition_(
            integer::combination_of(node.part(1), convolved_input(node.part(0), node.part(1)))),
        residual_(residual_input(node)) {}

  State resize(sdk::ResizeContext& context) const {
    State state{convolution_.plan(context)};
    const std::vector<int64_t> dims = convolution_.output_dims(context.input(0).dims());
    if (std::ranges::equal(dims, context.input(residual_).dims())) return state;
    tenon_tensor convolved = context.output(0).abi();
    convolved.dims = dims.data();
    state.combiner.emplace(sdk::Tensor(convolved), context.input(residual_), context.output(0));
    state.convolved = context.reserve_scratch(static_cast<size_t>(sdk::product(dims)));
    return state;
  }

  void run(sdk::RunContext& context, const State& state) const {
    const integer::Source source = convolution_.scaling().source(context);
    integer::Destination destination = convolution_.scaling().destination(context, source, {});
    const std::byte* residual = context.input(residual_).bytes();
    if (state.combiner) {
      destination.elements = context.scratch<std::byte>(state.convolved);
    } else {
      destination.residual = residual;
      destination.addition = addition_;
    }
    convolution_.run(context, state.plan, source, destination);
    if (state.combiner) state.combiner->run(context, destination.elements, residual, addition_);
  }

 private:
  static size_t residual_input(const sdk::Node& node) {
    return Wiring(node).input(node.part(1), 1 - convolved_input(node.part(0), node.part(1)));
  }

  IntegerConvolution convolution_;
  integer::Combination addition_;
  size_t residual_;
};

}  // namespace

void add_integer_residual_kernels(sdk::Backend& backend) {
  integer::add_for_bytes<IntegerConvAdd>(backend, "Subgraph", TENON_FORMAT_CHANNELS_LAST);
}

}  // namespace tenon::bolt
