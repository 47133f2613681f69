// The kernels for convolutions that the algorithm map runs.
#include "bolt/algorithms/map.hpp"
#include "bolt/kernels/kernels.hpp"
#include "bolt/layers/packing.hpp"
#include "bolt/layers/wiring.hpp"
#include "bolt/planning/dataflow.hpp"
#include "bolt/planning/estimate.hpp"
#include "bolt/planning/forced.hpp"

namespace tenon::bolt {
namespace {

void clear_paired_lanes(const sdk::Tensor& output) {
  const int64_t pixels = sdk::product(output.dims().subspan(2));
  const int64_t blocks = sdk::ceil_div(output.dim(1), lanes());
  for (int64_t image = 1; image <= output.dim(0); ++image) {
    clear_paired_lane(output.data<float>() + (image * blocks - 1) * pixels * lanes(), pixels,
                      output.dim(1));
  }
}

/// The inputs of an Elementwise node that multiplies images by one factor for each channel.
struct Scaling {
  size_t data;
  size_t factors;
};

std::optional<Scaling> match_scaling(const sdk::Node& node) {
  if (node.op() != "Elementwise") return std::nullopt;
  const common::Instructions expression = common::simplified(node.expression());
  if (expression.size() != 3 || expression[0].opcode != TENON_OP_INPUT ||
      expression[1].opcode != TENON_OP_INPUT || expression[2].opcode != TENON_OP_MUL) {
    return std::nullopt;
  }
  const auto scales = [&](const Scaling& scaling) {
    const sdk::Operand data = node.input(scaling.data);
    const sdk::Operand factors = node.input(scaling.factors);
    if (data.rank() < 3 || factors.rank() != data.rank()) return false;
    const sdk::Dims spatial = factors.dims().subspan(2);
    return data.dims()[1] > 0 && factors.dims()[1] == data.dims()[1] &&
           std::all_of(spatial.begin(), spatial.end(), [](int64_t dim) { return dim == 1; });
  };
  const auto first = static_cast<size_t>(expression[0].immediate.integer);
  const auto second = static_cast<size_t>(expression[1].immediate.integer);
  if (scales({first, second})) return Scaling{first, second};
  if (scales({second, first})) return Scaling{second, first};
  return std::nullopt;
}

/// A step whose last part is the convolution. A part before it is a Scaling.
struct ConvStep {
  explicit ConvStep(const sdk::Node& step) : wiring(step), node(wiring.parts().back()) {
    if (wiring.parts().size() == 1) return;
    const sdk::Node& product = wiring.parts().front();
    const std::optional<Scaling> scaling = match_scaling(product);
    if (!scaling || node.op() != "Conv") sdk::fail(TENON_ERROR_UNSUPPORTED, "is no scaled Conv");
    data_input = wiring.input(product, scaling->data);
    scale_input = wiring.input(product, scaling->factors);
  }

  std::vector<Choice> choices(const Convolution& convolution, size_t threads,
                              tenon_tune_effort effort) const {
    const Conditions hinted{convolution.geometry(node.input(0).hint(), node.output(0).hint()),
                            threads, 0, epilogue_nanoseconds(node.expression()),
                            scale_input.has_value()};
    return rank_choices(convolution, hinted, effort);
  }

  Wiring wiring;
  sdk::Node node;
  size_t data_input = 0;
  std::optional<size_t> scale_input;
};

class ConvKernel {
 public:
  struct State {
    Runner runner;
    Finisher finisher;
    int64_t input_step;
    int64_t scale_step;
  };

  static constexpr const char* name = "conv";
  static constexpr bool takes_epilogue = true;

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const ConvStep step(node);
    if (const auto why = Convolution::refusal(step.node); !why.empty()) return offer.decline(why);
    const Convolution convolution(step.node);
    if (convolution.is_depthwise()) return offer.decline("leaves depthwise Conv to its own kernel");
    const std::vector<Choice> choices =
        step.choices(convolution, offer.thread_count(), TENON_TUNE_OFF);
    if (choices.empty()) return offer.decline("the strides are too large");

    step.wiring.offer_operands(offer);
    offer.set_input_format(step.data_input,
                           convolution.reads_plain_input() ? TENON_FORMAT_PLAIN : blocked_format());
    if (step.scale_input) offer.set_input_format(*step.scale_input, blocked_format());
    if (!convolution.is_transposed()) {
      step.wiring.offer_residual_in_place(step.node, convolution.channels().outputs, offer);
    }
    offer.set_cost(choices.front().nanoseconds);
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    const ConvStep step(node);
    const auto choices = step.choices(Convolution(step.node), environment.thread_count(), effort);
    // No estimate is so far out that a choice beyond this could win.
    const double slowest = 2 * choices.front().nanoseconds;
    std::vector<std::string> names;
    for (const Choice& choice : choices) {
      if (choice.nanoseconds <= slowest) names.push_back(choice.name());
    }
    return names;
  }

  ConvKernel(const sdk::Node& node, const sdk::Environment& environment)
      : ConvKernel(ConvStep(node), node.candidate(), environment) {}

  State resize(sdk::ResizeContext& context) const {
    const sdk::Dims output = context.output(0).dims();
    Geometry geometry = convolution_.geometry(context.input(data_input_).dims(), output);
    geometry.images = output[0];
    const Conditions conditions{geometry, context.thread_count(), choice_.budget,
                                epilogue_nanoseconds(epilogue_), scale_input_.has_value()};
    context.set_algorithm(geometry.is_pointwise() ? "pointwise" : choice_.name());
    const auto residual = convolution_.is_transposed() ? Residual::in_remainder : Residual::in_tile;
    const auto step = [&](size_t input) {
      return int64_t{context.input(input).dim(0) == output[0]};
    };
    return {algorithm_->plan(conditions, context), Finisher(epilogue_, context, output, residual),
            step(data_input_), step(scale_input_.value_or(data_input_))};
  }

  void run(sdk::RunContext& context, const State& state) const {
    state.runner({.context = context,
                  .input = context.input(data_input_).data<float>(),
                  .scale = scale_input_ ? context.input(*scale_input_).data<float>() : nullptr,
                  .input_step = state.input_step,
                  .scale_step = state.scale_step,
                  .bias = bias_.data(),
                  .finisher = state.finisher,
                  .output = context.output(0).data<float>()});
    clear_paired_lanes(context.output(0));
  }

 private:
  ConvKernel(const ConvStep& step, std::string_view candidate, const sdk::Environment& environment)
      : convolution_(step.node),
        choice_(choose(step, candidate, environment.thread_count())),
        algorithm_(choice_.entry->make(convolution_, {step.node, environment})),
        bias_(pack_bias({step.node, environment}, convolution_.channels().outputs)),
        epilogue_(step.wiring.epilogue(step.node)),
        data_input_(step.data_input),
        scale_input_(step.scale_input) {}

  Choice choose(const ConvStep& step, std::string_view candidate, size_t threads) const {
    if (!candidate.empty()) {
      for (const Choice& choice : step.choices(convolution_, threads, TENON_TUNE_EXHAUSTIVE)) {
        if (choice.name() == candidate) return choice;
      }
    }
    return step.choices(convolution_, threads, TENON_TUNE_OFF).front();
  }

  Convolution convolution_;
  Choice choice_;
  std::unique_ptr<Algorithm> algorithm_;
  PackedFloats bias_;
  common::Instructions epilogue_;
  size_t data_input_;
  std::optional<size_t> scale_input_;
};

/// The end of a squeeze-and-excite block: the Conv applies the factors in its own pass.
class ScaledConvKernel : public ConvKernel {
 public:
  static constexpr const char* name = "scaled-conv";

  using ConvKernel::ConvKernel;

  static void find(const sdk::Graph& graph) {
    if (is_forced("separate")) return;
    const Dataflow dataflow(graph);
    for (size_t i = 0; i < graph.size(); ++i) {
      const std::optional<size_t> next = dataflow.successor(i);
      if (next && fits(graph.node(i), graph.node(*next))) graph.propose(std::array{i, *next});
    }
  }

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.part_count() != 2 || !fits(node.part(0), node.part(1))) {
      return offer.decline("is no product with channel factors and a pointwise Conv");
    }
    if (node.output_count() != 1) return offer.decline("the product is needed elsewhere");
    ConvKernel::accept(node, offer);
    if (is_forced("fused")) offer.set_cost(0);
  }

 private:
  static bool fits(const sdk::Node& product, const sdk::Node& conv) {
    return conv.op() == "Conv" && match_scaling(product) && Convolution::refusal(conv).empty() &&
           Convolution(conv).is_pointwise();
  }
};

}  // namespace

void add_conv_kernels(sdk::Backend& backend) {
  backend.add_kernel<ConvKernel>("Conv", TENON_FLOAT32, blocked_format());
  backend.add_kernel<ConvKernel>("ConvTranspose", TENON_FLOAT32, blocked_format());
  backend.add_kernel<ScaledConvKernel>("Subgraph", TENON_FLOAT32, blocked_format());
}

}  // namespace tenon::bolt
