// Conv on plain tensors, with any number of spatial axes.
#include <optional>

#include "common/cost.hpp"
#include "cpu/dense/conv/convolution.hpp"
#include "cpu/dense/kernels.hpp"
#include "cpu/dense/product_epilogue.hpp"

namespace tenon::cpu {
namespace {

class Conv {
 public:
  static constexpr const char* name = "conv";
  static constexpr bool takes_epilogue = true;

  struct State {
    Convolution convolution;
    ProductEpilogue epilogue;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!accept_convolution(node, offer)) return;
    const ConvShape shape = ConvGeometry(node).likeliest_shape(node);
    const double nanoseconds =
        conv_nanoseconds(shape, choose_lanes(shape)) + epilogue_nanoseconds(node, 3);
    offer.set_cost(common::step_cost(nanoseconds, offer.thread_count()));
  }

  Conv(const sdk::Node& node, const sdk::Environment& environment)
      : geometry_(node), epilogue_(node.expression().begin(), node.expression().end()) {
    if (!node.input(1).is_constant()) return;
    packed_.emplace(geometry_.likeliest_shape(node), sdk::NodeStore(node, environment),
                    [&] { return node.constant<float>(1).data(); });
  }

  State resize(sdk::ResizeContext& context) const {
    ConvShape shape =
        geometry_.shape(context.input(0).dims(), context.input(1).dims(), context.output(0).dims());
    const BiasPlace bias = context.has_input(2) ? BiasPlace::none : BiasPlace::channels;
    return {Convolution(std::move(shape), packed_ ? &*packed_ : nullptr, context),
            ProductEpilogue(epilogue_, context, bias)};
  }

  void run(sdk::RunContext& context, const State& state) const {
    ConvOperands operands{context.input(0).data<const float>(),
                          packed_ ? nullptr : context.input(1).data<const float>(),
                          context.output(0).data<float>(),
                          state.epilogue.finish(context, state.convolution.shape().output_plane)};
    if (context.has_input(2)) operands.finish.row_bias = context.input(2).data<const float>();
    state.convolution.run(context, operands, state.epilogue.remainder());
  }

 private:
  ConvGeometry geometry_;
  common::Instructions epilogue_;
  std::optional<PackedFilters> packed_;
};

}  // namespace

void add_conv(sdk::Backend& backend) {
  backend.add_kernel<Conv>("Conv", TENON_FLOAT32);
}

}  // namespace tenon::cpu
