// The kernels for quantised Conv and for ConvInteger.
#include "bolt/integer/convolution.hpp"
#include "bolt/integer/kernels.hpp"
#include "common/integer/kernels.hpp"

namespace tenon::bolt {
namespace {

template <bool is_depthwise>
class IntegerConv {
 public:
  static constexpr const char* name = is_depthwise ? "integer-depthwise" : "integer-conv";
  static constexpr bool takes_epilogue = true;
  static constexpr bool takes_quantised = true;

  struct State {
    IntegerConvolution::Plan plan;
    integer::Finishing finishing;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!integer::accept_product(node, offer)) return;
    if (IntegerDepthwise::suits(integer::Filter(node)) != is_depthwise) {
      return offer.decline("the other integer kernel suits its groups");
    }
    offer.set_cost(IntegerConvolution::cost(node, offer.thread_count()));
  }

  IntegerConv(const sdk::Node& node, const sdk::Environment& environment)
      : convolution_(node, environment) {}

  State resize(sdk::ResizeContext& context) const {
    return {convolution_.plan(context), convolution_.scaling().finishing(context)};
  }

  void run(sdk::RunContext& context, const State& state) const {
    const integer::Scaling& scaling = convolution_.scaling();
    const integer::Source source = scaling.source(context);
    convolution_.run(context, state.plan, source,
                     scaling.destination(context, source, state.finishing));
  }

 private:
  IntegerConvolution convolution_;
};

template <class Kernel>
void add_integer_conv(sdk::Backend& backend) {
  constexpr tenon_format format = TENON_FORMAT_CHANNELS_LAST;
  integer::add_for_bytes<Kernel>(backend, "Conv", format);
  backend.add_kernel<Kernel>("Conv", TENON_FLOAT32, format);
  backend.add_kernel<Kernel>("ConvInteger", TENON_INT32, format);
}

}  // namespace

void add_integer_conv_kernels(sdk::Backend& backend) {
  add_integer_conv<IntegerConv<false>>(backend);
  add_integer_conv<IntegerConv<true>>(backend);
}

}  // namespace tenon::bolt
