// The kernel for quantised Conv and for ConvInteger.
#include <type_traits>

#include "bolt/integer/depthwise.hpp"
#include "bolt/integer/kernels.hpp"
#include "common/integer/kernels.hpp"
#include "common/integer/product.hpp"

namespace tenon::bolt {
namespace {

template <class Algorithm>
class IntegerConv {
 public:
  static constexpr bool is_depthwise = std::is_same_v<Algorithm, IntegerDepthwise>;
  static constexpr const char* name = is_depthwise ? "integer-depthwise" : "integer-conv";
  static constexpr bool takes_epilogue = true;
  static constexpr bool takes_quantised = true;

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!integer::accept_product(node, offer)) return;
    if (IntegerDepthwise::suits(integer::Filter(node)) != is_depthwise) {
      return offer.decline("the other integer kernel suits its groups");
    }
    offer.set_cost(Algorithm::cost(node, offer.thread_count()));
  }

  IntegerConv(const sdk::Node& node, const sdk::Environment& environment)
      : algorithm_(node, environment),
        window_(node),
        kernel_(node.input(1).dims().begin() + 2, node.input(1).dims().end()) {}

  typename Algorithm::Plan resize(sdk::ResizeContext& context) const {
    const sdk::Dims input = context.input(0).dims();
    const auto axes = window_.resolve(input, context.output(0).dims(), kernel_);
    return algorithm_.plan(integer::Images::of(input[0], axes), context);
  }

  void run(sdk::RunContext& context, const typename Algorithm::Plan& plan) const {
    algorithm_.run(context, plan, algorithm_.scaling().source(context));
  }

 private:
  Algorithm algorithm_;
  sdk::Window window_;
  std::vector<int64_t> kernel_;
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
  add_integer_conv<IntegerConv<integer::Product>>(backend);
  add_integer_conv<IntegerConv<IntegerDepthwise>>(backend);
}

}  // namespace tenon::bolt
